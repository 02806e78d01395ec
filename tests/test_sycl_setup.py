"""What `ochre run` and `ochre doctor` do for a SYCL runtime. The clients `sycl` and `dpnp` use a real one."""

import pytest
from test_command import ochre


@pytest.mark.parametrize("given, seen", [("", "BackendName:opencl"), ("DeviceType:gpu", "DeviceType:gpu")])
def test_run_allows_all_vendors_unless_the_user_has_a_list(given, seen):
    assert ochre("run", "printenv", "SYCL_DEVICE_ALLOWLIST", SYCL_DEVICE_ALLOWLIST=given).stdout == f"{seen}\n"


@pytest.mark.parametrize(
    "selector, stands_in",
    [("opencl:cpu", False), ("*:CPU", False), ("", True), ("opencl:gpu,cpu", True), ("opencl:*;!*:cpu", True)],
)
def test_the_cpu_stays_one_for_a_program_that_selects_it(selector, stands_in):
    done = ochre("run", "printenv", "OCHRE_CPU_AS_GPU", OCHRE_DEVICES="cpu", ONEAPI_DEVICE_SELECTOR=selector)
    assert (done.stdout == "1\n") == stands_in


@pytest.mark.parametrize(
    "given, sentence",
    [
        ("", "export SYCL_DEVICE_ALLOWLIST=BackendName:opencl"),
        ("BackendName:cuda", "may hide Ochre from SYCL programs"),
        ("BackendName:cuda|BackendName:opencl", "ok       SYCL programs may use Ochre"),
    ],
)
def test_doctor_says_whether_sycl_sees_ochre(given, sentence):
    assert sentence in ochre("doctor", SYCL_DEVICE_ALLOWLIST=given).stdout
