"""Pipes, which the CPU has."""

import os
import threading

import numpy as np
import pyopencl as cl
import pytest
from numpy.testing import assert_array_equal

pytestmark = pytest.mark.skipif(os.environ["OCHRE_TEST_DEVICE"] != "cpu", reason="only the CPU has pipes")

STANDARD = "-cl-std=CL2.0"
PLAIN = """
kernel void put(write_only pipe T p, global const T *in, global int *status) {
    status[get_global_id(0)] = write_pipe(p, in + get_global_id(0));
}
kernel void take(read_only pipe T p, global T *out, global int *status) {
    T packet;
    status[get_global_id(0)] = read_pipe(p, &packet);
    if (status[get_global_id(0)] == 0) out[get_global_id(0)] = packet;
}
kernel void count(pipe T p, global uint *out) {
    out[0] = get_pipe_num_packets(p);
    out[1] = get_pipe_max_packets(p);
}"""


def pipe_of(ctx, packet_size, packets):
    return cl.Pipe(ctx, cl.mem_flags.READ_WRITE, packet_size, packets, ())


def kernels(ctx, source, *names, options=""):
    program = cl.Program(ctx, source).build(f"{STANDARD} {options}")
    return [cl.Kernel(program, name) for name in names]


@pytest.mark.parametrize(
    "declaration, size", [("uchar T", 1), ("short2 T", 4), ("float4 T", 16), ("struct { char text[7]; } T", 7)]
)
def test_packets_come_out_in_order_as_the_ring_wraps(ctx, run, declaration, size):
    put, take = kernels(ctx, f"typedef {declaration};{PLAIN}", "put", "take")
    pipe, generator = pipe_of(ctx, size, 50), np.random.default_rng(1)
    for _ in range(5):
        sent = generator.integers(0, 256, (37, size), np.uint8)
        received, status = np.zeros_like(sent), np.ones(37, np.int32)
        run(put, (37,), (37,), pipe, sent, status)
        assert not status.any()
        run(take, (37,), (37,), pipe, received, status)
        assert_array_equal(received, sent)


def test_a_pipe_holds_exactly_its_capacity(ctx, run):
    put, take, count = kernels(ctx, PLAIN, "put", "take", "count", options="-D T=int")
    pipe, counts = pipe_of(ctx, 4, 70_001), np.zeros(2, np.uint32)
    sent, status = np.arange(100_000, dtype=np.int32), np.ones(100_000, np.int32)
    run(put, sent.shape, None, pipe, sent, status)
    run(count, (1,), None, pipe, counts)
    accepted, received = sent[status == 0], np.zeros_like(sent)
    assert counts.tolist() == [70_001, 70_001] and accepted.size == 70_001 and status.max() == 0
    run(take, sent.shape, None, pipe, received, status)
    run(count, (1,), None, pipe, counts)
    assert_array_equal(np.sort(received[status == 0]), accepted)
    assert counts[0] == 0


@pytest.mark.parametrize(
    "prefix, size, index",
    [
        ("work_group_", "get_local_size(0)", "get_local_id(0)"),
        ("sub_group_", "get_sub_group_size()", "get_sub_group_local_id()"),
    ],
)
def test_a_group_reserves_neighbouring_packets(ctx, run, prefix, size, index):
    source = f"""
    kernel void put(write_only pipe int p) {{
        reserve_id_t id = {prefix}reserve_write_pipe(p, {size});
        int packet = get_global_id(0);
        write_pipe(p, id, {size} - 1 - {index}, &packet);
        {prefix}commit_write_pipe(p, id);
    }}
    kernel void take(read_only pipe int p, global int *out) {{
        reserve_id_t id = {prefix}reserve_read_pipe(p, {size});
        if (!is_valid_reserve_id(id)) return;
        read_pipe(p, id, {index}, out + get_global_id(0));
        {prefix}commit_read_pipe(p, id);
    }}"""
    (put, take), pipe, out = kernels(ctx, source, "put", "take"), pipe_of(ctx, 4, 4096), np.zeros(4096, np.int32)
    run(put, out.shape, (64,), pipe)
    run(take, out.shape, (64,), pipe, out)
    runs = out.reshape(-1, 64 if prefix == "work_group_" else 16)
    assert (np.diff(runs) == -1).all()
    assert_array_equal(np.sort(out), np.arange(4096))


def test_a_reservation_that_is_too_large_leaves_room_for_its_neighbours(ctx, run):
    source = """
    kernel void put(write_only pipe int p, global int *granted) {
        uint count = get_global_id(0) % 2 ? 3 : 1000;
        reserve_id_t id = reserve_write_pipe(p, count);
        granted[get_global_id(0)] = is_valid_reserve_id(id) + 2 * (id == CLK_NULL_RESERVE_ID);
        if (is_valid_reserve_id(id)) commit_write_pipe(p, id);
    }"""
    (put,), granted = kernels(ctx, source, "put"), np.zeros(64, np.int32)
    run(put, granted.shape, None, pipe_of(ctx, 4, 96), granted)
    assert granted.tolist() == [2, 1] * 32


@pytest.mark.lenient
def test_a_producer_and_a_consumer_run_at_once(ctx):
    source = """
    kernel void put(write_only pipe uint p, uint count) {
        for (uint i = 0; i < count; i++)
            while (write_pipe(p, &i) != 0) {}
    }
    kernel void take(read_only pipe uint p, uint count, global uint *in_order) {
        for (uint i = 0, packet; i < count; i++) {
            while (read_pipe(p, &packet) != 0) {}
            *in_order += packet == i;
        }
    }"""
    (put, take), pipe, count = kernels(ctx, source, "put", "take"), pipe_of(ctx, 4, 1000), np.uint32(10_000)
    result, queues = np.zeros(1, np.uint32), [cl.CommandQueue(ctx) for _ in range(2)]
    buffer = cl.Buffer(ctx, cl.mem_flags.COPY_HOST_PTR, hostbuf=result)
    producer = threading.Thread(target=lambda: put(queues[0], (1,), None, pipe, count).wait())
    producer.start()
    take(queues[1], (1,), None, pipe, count, buffer)
    cl.enqueue_copy(queues[1], result, buffer)
    producer.join()
    assert result[0] == count


def test_a_pointer_that_has_been_through_a_pipe_still_reaches_its_buffer(ctx, run):
    source = """
    typedef struct { global int *target; } Parcel;
    kernel void put(write_only pipe Parcel p, global int *a) {
        Parcel parcel = {a};
        write_pipe(p, &parcel);
    }
    kernel void take(read_only pipe Parcel p, global const int *a, global int *out) {
        Parcel parcel;
        out[0] = *a;
        if (read_pipe(p, &parcel) == 0) *parcel.target = 9;
        out[1] = *a;
    }"""
    (put, take), pipe, out = kernels(ctx, source, "put", "take"), pipe_of(ctx, 8, 1), np.zeros(2, np.int32)
    buffer = cl.Buffer(ctx, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.full(1, 5, np.int32))
    run(put, (1,), None, pipe, buffer)
    run(take, (1,), None, pipe, buffer, out)
    assert out.tolist() == [5, 9]


def test_queries_and_misuse(ctx, queue):
    pipe, buffer = pipe_of(ctx, 2, 9), cl.Buffer(ctx, 0, 64)
    assert pipe.type == cl.mem_object_type.PIPE
    assert [pipe.get_pipe_info(name) for name in (cl.pipe_info.PACKET_SIZE, cl.pipe_info.MAX_PACKETS)] == [2, 9]
    (put,) = kernels(ctx, PLAIN, "put", options="-D T=int -cl-kernel-arg-info")
    assert put.get_arg_info(0, cl.kernel_arg_info.TYPE_QUALIFIER) == cl.kernel_arg_type_qualifier.PIPE
    for attempt, code in [
        (lambda: put.set_arg(0, pipe), "INVALID_ARG_VALUE"),
        (lambda: put.set_arg(0, buffer), "INVALID_MEM_OBJECT"),
        (lambda: put.set_arg(1, pipe), "INVALID_MEM_OBJECT"),
        (lambda: pipe_of(ctx, 0, 1), "INVALID_PIPE_SIZE"),
        (lambda: pipe_of(ctx, 4, 0), "INVALID_PIPE_SIZE"),
        (lambda: pipe_of(ctx, 1 << 16, 1 << 31), "MEM_OBJECT_ALLOCATION_FAILURE"),
        (lambda: cl.Pipe(ctx, cl.mem_flags.READ_ONLY, 4, 1, ()), "INVALID_VALUE"),
    ]:
        with pytest.raises(cl.Error) as caught:
            attempt()
        assert caught.value.code == getattr(cl.status_code, code)
