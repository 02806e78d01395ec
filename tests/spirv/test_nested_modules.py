"""Pipes and enqueued kernels in modules."""

import numpy as np
import pyopencl as cl
import pytest
from conftest import DEVICE
from modules import LEVELS, compiled, needs_tools, program_of

pytestmark = [needs_tools, pytest.mark.skipif(DEVICE != "cpu", reason="only the CPU has pipes and queues")]

PIPES = """
kernel void produce(write_only pipe int2 packets) {
    int2 packet = (int2)(get_global_id(0), 1);
    write_pipe(packets, &packet);
    reserve_id_t reservation = work_group_reserve_write_pipe(packets, get_local_size(0));
    packet.y = 100;
    if (is_valid_reserve_id(reservation)) write_pipe(packets, reservation, get_local_id(0), &packet);
    work_group_commit_write_pipe(packets, reservation);
}
kernel void consume(read_only pipe int2 packets, global int *out) {
    out[2] = get_pipe_num_packets(packets), out[3] = get_pipe_max_packets(packets);
    int2 packet, sum = 0;
    reserve_id_t reservation = reserve_read_pipe(packets, 1);
    read_pipe(packets, reservation, 0, &sum);
    commit_read_pipe(packets, reservation);
    while (read_pipe(packets, &packet) == 0) sum += packet;
    vstore2(sum, 0, out);
}
"""

BLOCKS = """
kernel void k(global int *out, int factor) {
    queue_t queue = get_default_queue();
    clk_event_t gate = create_user_event(), filled, marked;
    size_t sizes[2] = {4, 2}, group[2] = {4, 1};
    enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_2D(sizes, group), 1, &gate, &filled,
        ^(local void *memory) {
            local int *shared = memory;
            shared[get_local_id(0)] = factor * get_global_linear_id();
            barrier(CLK_LOCAL_MEM_FENCE);
            out[get_global_linear_id()] = shared[3 - get_local_id(0)];
        }, 16u);
    enqueue_marker(queue, 1, &filled, &marked);
    enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(6, 2, 1), 1, &marked, 0, ^{ out[get_global_id(0)]++; });
    out[8] = is_valid_event(gate) && get_kernel_work_group_size(^{ out[0] = 0; }) > 1;
    set_user_event_status(gate, CL_COMPLETE);
    release_event(gate), release_event(filled), release_event(marked);
}
"""


@pytest.mark.parametrize("level", LEVELS)
def test_pipes(ctx, run, level):
    program, out = program_of(ctx, compiled(PIPES, level)).build(), np.zeros(4, np.int32)
    pipe = cl.Pipe(ctx, cl.mem_flags.READ_WRITE, 8, 40)
    run(program.produce, (16,), (8,), pipe)
    run(program.consume, (1,), None, pipe, out)
    assert out.tolist() == [240, 1616, 32, 40]


@pytest.mark.parametrize("level", LEVELS)
def test_enqueued_kernels(ctx, run, level):
    flags = cl.command_queue_properties
    default = cl.CommandQueue(
        ctx, properties=flags.ON_DEVICE | flags.ON_DEVICE_DEFAULT | flags.OUT_OF_ORDER_EXEC_MODE_ENABLE
    )
    program, out = program_of(ctx, compiled(BLOCKS, level)).build(), np.zeros(9, np.int32)
    assert program.kernel_names == "k"
    run(program.k, (1,), None, out, np.int32(10))
    assert out.tolist() == [30, 20, 10, 0, 70, 60, 51, 41, 1]
    del default
