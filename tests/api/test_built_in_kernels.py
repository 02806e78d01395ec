"""The kernels of clCreateProgramWithBuiltInKernels."""

import numpy as np
import pyopencl as cl
import pytest
from conftest import ROOT
from pyopencl import status_code as status
from raw import call, download, upload

BITS = [8, 16, 32, 64]


def program(ctx, names):
    return cl.create_program_with_built_in_kernels(ctx, ctx.devices, names)


def kernel(ctx, name):
    return cl.Kernel(program(ctx, name), name)


def random(bits, *shape):
    return np.random.default_rng(bits).integers(0, 1 << bits, shape, f"uint{bits}")


def test_the_device_lists_the_documented_kernels_and_a_program_has_those_it_names(ctx):
    (device,) = ctx.devices
    names = device.built_in_kernels.split(";")
    assert [entry.name for entry in device.built_in_kernels_with_version] == names
    assert all(f"`{name}`" in (ROOT / "docs/built-in-kernels.md").read_text() for name in names)
    assert program(ctx, ";".join(names)).kernel_names.split(";") == names
    assert program(ctx, f"{names[3]}; {names[0]};{names[3]};").kernel_names == f"{names[3]};{names[0]}"


@pytest.mark.parametrize("bits", BITS)
def test_fill_and_copy_touch_their_range_alone(ctx, queue, bits):
    source, target = random(bits, 2, 1000)
    buffer = upload(ctx, target)
    kernel(ctx, f"ochre_fill_{bits}")(queue, (301,), (64,), buffer, source[0], global_offset=(5,))
    kernel(ctx, f"ochre_copy_{bits}")(queue, (499,), None, upload(ctx, source), buffer, global_offset=(500,))
    target[5:306], target[500:999] = source[0], source[500:999]
    assert (download(queue, buffer, target.dtype) == target).all()


@pytest.mark.parametrize(("bits", "rows", "columns"), [(8, 1, 70), (16, 48, 32), (32, 37, 53), (64, 19, 3)])
def test_transpose(ctx, queue, bits, rows, columns):
    matrix = random(bits, rows, columns)
    target = upload(ctx, matrix)
    kernel(ctx, f"ochre_transpose_{bits}")(queue, (columns, rows), None, upload(ctx, matrix), target)
    assert (download(queue, target, matrix.dtype) == matrix.T.ravel()).all()


@pytest.mark.parametrize(("name", "dtype"), [("float", np.float32), ("double", np.float64)])
def test_axpy_rounds_once(ctx, queue, name, dtype):
    step = np.finfo(dtype).eps
    counts = np.arange(100, dtype=dtype)
    y = upload(ctx, -np.ones(100, dtype))
    kernel(ctx, f"ochre_axpy_{name}")(queue, (100,), None, 1 + step, upload(ctx, 1 - counts * step), y)
    assert (download(queue, y, dtype) == (1 - counts) * step - counts * step * step).all()


def test_a_launch_that_would_leave_its_buffers_is_refused(ctx, queue):
    small, large = upload(ctx, random(32, 64)), upload(ctx, random(32, 128))
    copy, transpose = kernel(ctx, "ochre_copy_32"), kernel(ctx, "ochre_transpose_32")
    for launched, size, offset, target, code in [
        (copy, (65,), None, small, status.INVALID_GLOBAL_WORK_SIZE),
        (copy, (64,), (1,), small, status.INVALID_GLOBAL_WORK_SIZE),
        (copy, (8, 8), None, small, status.INVALID_WORK_DIMENSION),
        (copy, (8,), None, None, status.INVALID_KERNEL_ARGS),
        (transpose, (13, 5), None, small, status.INVALID_GLOBAL_WORK_SIZE),
        (transpose, (4, 4), (0, 1), small, status.INVALID_GLOBAL_OFFSET),
    ]:
        with pytest.raises(cl.Error) as caught:
            launched(queue, size, None, large, target, global_offset=offset)
        assert caught.value.code == code
    largest = copy.get_work_group_info(cl.kernel_work_group_info.GLOBAL_WORK_SIZE, ctx.devices[0])
    assert largest == [ctx.devices[0].max_mem_alloc_size // 4, 1, 1]


@pytest.mark.parametrize("names", ["", ";", "fill", "ochre_fill_8;ochre_fill_8, int) int x("])
def test_other_names_are_refused(ctx, names):
    with pytest.raises(cl.Error) as caught:
        program(ctx, names)
    assert caught.value.code == status.INVALID_VALUE


def test_the_program_cannot_be_built_and_stays_usable(ctx):
    ready = program(ctx, "ochre_fill_8")
    assert call("clBuildProgram", ready, 0, None, None, None, None) == status.INVALID_OPERATION
    assert cl.Kernel(ready, "ochre_fill_8").num_args == 2
