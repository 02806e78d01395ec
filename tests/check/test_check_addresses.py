"""Checking knows the bounds of unified shared memory, and of buffers that a kernel has by their addresses."""

import numpy as np
import pyopencl as cl
import pytest
from conftest import DEVICE
from journal import Checked
from raw import do
from usm import DEVICE_POINTERS, KINDS, addressed_buffer, allocate


@pytest.mark.parametrize("kind", [*KINDS, "buffer"])
@pytest.mark.parametrize("is_argument", [True, False])
def test_an_access_past_the_end_is_reported(kind, is_argument):
    if DEVICE == "gpu" and not is_argument:
        pytest.skip("only the CPU looks up a pointer that was in memory")
    checked = Checked()
    if kind == "buffer":
        _buffer, (address,) = addressed_buffer(checked.ctx, np.zeros(64, np.int32))
    else:
        address = allocate(checked.ctx, kind, 256)
    parameter, pointer = ("global int *p", "p") if is_argument else ("global int *global *table", "(*table)")
    kernel = checked.kernel(f"kernel void k({parameter}, int at) {{ {pointer}[at] = 1; }}")
    if is_argument:
        do(
            "clSetKernelArgDevicePointerEXT" if kind == "buffer" else "clSetKernelArgMemPointerINTEL",
            kernel,
            0,
            address + 8,
        )
    else:
        kernel.set_arg(0, _table := checked.buffer(np.uint64([address + 8])))
        do("clSetKernelExecInfo", kernel, DEVICE_POINTERS, 8, [address])
    for at, kinds in [(-2, []), (61, []), (62, ["bounds"])]:
        kernel.set_arg(1, np.int32(at))
        cl.enqueue_nd_range_kernel(checked.queue, kernel, (1,), None).wait()
        assert checked.kinds() == kinds
