"""What OpenCL 3.1 adds, apart from SPIR-V."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pyopencl as cl
from raw import call, query

DEVICE_UUID, DRIVER_UUID, LUID_VALID, LUID = range(0x106A, 0x106E)


def test_the_platform_the_device_and_the_language_have_the_version(ctx, run):
    device, out = ctx.devices[0], np.zeros(3, np.int32)
    assert device.platform.version.startswith("OpenCL 3.1 ") and device.version.startswith("OpenCL 3.1 ")
    assert 3 << 22 | 1 << 12 in [entry.version for entry in device.opencl_c_all_versions]
    source = """kernel void k(global int *p) {
        vstore3((int3)(__OPENCL_VERSION__, __OPENCL_C_VERSION__, CL_VERSION_3_1), 0, p);
    }"""
    run(source, (1,), None, out, options="-cl-std=CL3.1")
    assert out.tolist() == [310] * 3


def test_a_local_argument_may_have_no_bytes(ctx, queue):
    source = "kernel void k(local int *none, local int *some, global int *p) { *some = 7; *p = *some; }"
    kernel, buffer, out = cl.Program(ctx, source).build().k, cl.Buffer(ctx, 0, 4), np.zeros(1, np.int32)
    assert call("clSetKernelArg", kernel, 0, 0, None) == 0
    kernel.set_arg(1, cl.LocalMemory(4))
    kernel.set_arg(2, buffer)
    cl.enqueue_nd_range_kernel(queue, kernel, (1,), None)
    cl.enqueue_copy(queue, out, buffer)
    assert out.tolist() == [7]


def test_printf_takes_sizes_and_differences(run, capfd):
    source = r'kernel void k(long n) { printf("%zx %td\n", (size_t)n, (ptrdiff_t)-n); }'
    run(source, (1,), None, np.int64(1 << 36), options="-cl-std=CL3.1 -Werror")
    assert capfd.readouterr().out == "1000000000 -68719476736\n"


def test_a_device_has_the_same_uuid_in_every_process(ctx):
    device = ctx.devices[0]
    own, driver, luid = (
        bytes(query("clGetDeviceInfo", device, name, np.uint8)) for name in (DEVICE_UUID, DRIVER_UUID, LUID)
    )
    assert (len(own), len(driver), len(luid)) == (16, 16, 8) and own != driver
    assert query("clGetDeviceInfo", device, LUID_VALID, np.uint32) == [0]
    program = f"""import pyopencl as cl, raw
device = cl.get_platforms()[0].get_devices({device.type})[0]
print(bytes(raw.query("clGetDeviceInfo", device, {DEVICE_UUID}, "u1")).hex())"""
    assert (
        subprocess.check_output([sys.executable, "-c", program], cwd=Path(__file__).parent, text=True).strip()
        == own.hex()
    )
