"""The platform, its devices, and the library as the loader sees it."""

import ctypes
import re
import subprocess
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest
from conftest import LOWEST_LEVEL, has_x86_flag
from raw import POINTER, call, query, view

FEATURES_PAGE = Path(__file__).parents[2] / "docs/features.md"


def test_the_platform_finds_a_gpu_only_where_asked_to_pretend(monkeypatch, capfd):
    monkeypatch.setenv("OCHRE_DEVICES", "cpu")
    monkeypatch.setenv("OCHRE_LOG", "1")
    (platform,) = cl.get_platforms()
    assert [device.type for device in platform.get_devices()] == [cl.device_type.CPU]
    assert platform.get_devices(cl.device_type.GPU) == []
    assert "OCHRE_CPU_AS_GPU=1" in capfd.readouterr().err


def test_the_cpu_can_stand_in_for_a_gpu(monkeypatch, capfd):
    monkeypatch.setenv("OCHRE_DEVICES", "cpu")
    monkeypatch.setenv("OCHRE_CPU_AS_GPU", "1")
    (platform,) = cl.get_platforms()
    (device,) = cl.Context(dev_type=cl.device_type.GPU).devices
    assert device.type == cl.device_type.GPU
    assert platform.get_devices() == platform.get_devices(cl.device_type.CPU) == [device]
    assert capfd.readouterr() == ("", "")


def test_devices_can_be_hidden_and_a_wrong_name_is_pointed_out(monkeypatch, capfd):
    monkeypatch.setenv("OCHRE_DEVICES", "gpu99, tpu")
    count = ctypes.c_uint(5)
    (platform,) = cl.get_platforms()
    code = call("clGetDeviceIDs", platform, cl.device_type.ALL, 0, None, ctypes.byref(count))
    assert (code, count.value) == (cl.status_code.DEVICE_NOT_FOUND, 0)
    assert '"tpu" in OCHRE_DEVICES' in capfd.readouterr().err


def test_the_features_page_lists_what_the_device_reports(ctx):
    device, page = ctx.devices[0], FEATURES_PAGE.read_text()
    extensions = device.extensions.split()
    assert extensions == [entry.name for entry in device.extensions_with_version]
    named = set(re.findall(r"`(\w+)`", page))
    features = [entry.name for entry in device.opencl_c_features if not entry.name.startswith("__opencl_c_ext_")]
    assert set(extensions + features) - named == set()


def test_kernels_see_a_macro_for_each_feature_and_extension(ctx, run):
    device = ctx.devices[0]
    names = [entry.name for entry in device.opencl_c_features] + device.extensions.split()
    checks = "".join(f"#ifdef {name}\n    ++*count;\n#endif\n" for name in names)
    count = np.zeros(1, np.int32)
    run(f"kernel void k(global int *count) {{\n{checks}}}", (1,), None, count, options="-cl-std=CL3.0")
    assert count[0] == len(names)


def test_every_slot_of_the_dispatch_table_is_filled(ctx):
    (table,) = view(ctx.int_ptr, 1, np.uint64).tolist()
    assert view(table, 150, np.uint64).all()


def test_the_library_exports_only_its_own_names(ctx):
    mapped = Path("/proc/self/maps").read_text()
    library = re.search(r"/.*libochre\.so", mapped)[0]
    listing = subprocess.run(["nm", "-D", "--defined-only", library], capture_output=True, text=True, check=True)
    names = {line.split()[-1] for line in listing.stdout.splitlines()}
    expected = {"clGetExtensionFunctionAddress", "clGetPlatformInfo", "clIcdGetPlatformIDsKHR"}
    # A debugger looks for these two in every library.
    expected |= {"__jit_debug_descriptor", "__jit_debug_register_code"}
    assert {name for name in names if not name.startswith("ochre")} == expected


def test_extension_functions_are_found_by_name(ctx):
    def find(name):
        return call("clGetExtensionFunctionAddressForPlatform", ctx.devices[0].platform, name, result=POINTER)

    assert find(b"clMakeCoffee") is None
    create = ctypes.CFUNCTYPE(*[POINTER] * 5)(find(b"clCreateCommandQueueWithPropertiesKHR"))
    queue = create(ctx.int_ptr, ctx.devices[0].int_ptr, None, None)
    assert query("clGetCommandQueueInfo", queue, cl.command_queue_info.CONTEXT) == [ctx.int_ptr]


def test_sub_devices_split_the_compute_units_and_share_buffers(ctx):
    device, by = ctx.devices[0], cl.device_partition_property
    if device.partition_max_sub_devices < 2:
        pytest.skip("the device cannot be partitioned")
    units = device.max_compute_units
    assert len(device.create_sub_devices([by.EQUALLY, 1])) == units
    too_many = call("clCreateSubDevices", device, [by.BY_COUNTS, units, 1, 0, 0], 0, None, None)
    assert too_many == cl.status_code.INVALID_DEVICE_PARTITION_COUNT
    parts = device.create_sub_devices([by.BY_COUNTS, 1, units - 1, by.BY_COUNTS_LIST_END])
    assert [(part.max_compute_units, part.parent_device) for part in parts] == [(1, device), (units - 1, device)]

    context, values, events = cl.Context([device, parts[0]]), np.arange(5000, dtype=np.int32), []
    program = cl.Program(context, "kernel void k(global int *data) { data[get_global_id(0)] *= 3; }")
    kernel = program.build(devices=[device]).k
    assert program.get_build_info(parts[0], cl.program_build_info.STATUS) == 0  # its parent's
    buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values)
    for part in parts:
        queue = cl.CommandQueue(context, part)
        events = [kernel(queue, values.shape, None, buffer, wait_for=events)]
    cl.enqueue_copy(queue, values, buffer)
    np.testing.assert_array_equal(values, 9 * np.arange(5000))


@pytest.mark.parametrize(("level", "vector_bytes"), [(LOWEST_LEVEL, 16), ("avx2", 32), ("avx512", 64)])
def test_native_vector_widths_are_the_processors(monkeypatch, level, vector_bytes):
    if level != LOWEST_LEVEL and not has_x86_flag({"avx2": "avx2", "avx512": "avx512vl"}[level]):
        pytest.skip(f"this processor has no {level}")
    monkeypatch.setenv("OCHRE_CPU_FEATURES", level)
    (cpu,) = cl.get_platforms()[0].get_devices(cl.device_type.CPU)
    for name, size in {"char": 1, "short": 2, "half": 2, "int": 4, "float": 4, "long": 8, "double": 8}.items():
        assert getattr(cpu, f"native_vector_width_{name}") == vector_bytes // size
        assert getattr(cpu, f"preferred_vector_width_{name}") == 1
