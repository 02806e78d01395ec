"""Generated kernels give the interpreter's bits through the driver, at their first launch and when they are hot."""

import re
import subprocess

import pytest
from conftest import DEVICE, LIBRARY, ROOT

FUZZER = LIBRARY.with_name("ochre-fuzz")
KERNELS = 300

pytestmark = pytest.mark.skipif(not FUZZER.is_file(), reason="`make fuzzer` builds ochre-fuzz beside the library")


def fuzz(command, *words):
    arguments = [FUZZER, command, LIBRARY, "--device", DEVICE, *words]
    return subprocess.run(arguments, capture_output=True, text=True, check=False)


@pytest.mark.time_limit(300)
def test_generated_kernels_agree_when_hot():
    done = fuzz("hunt", f"0..{KERNELS}", "--jobs", "2")
    assert done.returncode == 0, done.stdout + done.stderr
    counts = re.search(r"(\d+) gave the same bits at first and when hot, (\d+) of them the interpreter's", done.stdout)
    assert int(counts[1]) == KERNELS
    assert int(counts[2]) > KERNELS / 2


@pytest.mark.skipif(DEVICE == "gpu", reason="a GPU's forms are raced in every hunt")
@pytest.mark.time_limit(300)
def test_generated_kernels_agree_while_a_race_is_on():
    done = fuzz("hunt", f"0..{KERNELS // 4}", "--races")
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(re.search(r"(\d+) rivals were raced", done.stdout)[1]) > 0


# Only a driver defines cl_khr_icd, so the interpreter finds nothing wrong.
FAULTS = {
    "FirstLaunch: wrong result: a[0] is 1, not 0": "#ifdef cl_khr_icd\na[0] = 1;\n#endif",
    "FirstLaunch: the kernel wrote beside a buffer": "#ifdef cl_khr_icd\na[2] = 1;\n#endif",
    "FirstLaunch: the process ended with signal: 11": "#ifdef cl_khr_icd\na[1ul << 45] = 1;\n#endif",
    "FirstLaunch: the process hangs": "#ifdef cl_khr_icd\nwhile (!a[0]);\n#endif",
    "Hot: wrong result: a[0] is 1, not 0": "static global int launches;\na[0] = launches++;",
    "Hot: no full variant has run": "// variable: OCHRE_EFFORT=quick",
}


@pytest.mark.skipif(DEVICE != "cpu", reason="a GPU's kernels fault in other ways")
def test_each_kind_of_failure_is_reported_and_survived(tmp_path):
    files = [tmp_path / f"{number}.cl" for number in range(len(FAULTS) + 1)]
    for path, body in zip(files, [*FAULTS.values(), "a[1] = 7;"], strict=True):
        directives = "// options: -cl-std=CL3.0\n// run: global=1 a=[0, 0]"
        path.write_text(f"kernel void k(volatile global int *a) {{\n{body}\n}}\n{directives}\n")
    done = fuzz("run", "--patience", "3", *files)
    for path, report in zip(files, FAULTS, strict=False):
        assert f"{path}: {report}" in done.stdout
    assert f"\n{len(FAULTS)} of {len(files)} failed;" in done.stdout
    assert done.returncode == 1


@pytest.mark.skipif(DEVICE != "cpu", reason="they are about the CPU's code")
@pytest.mark.parametrize("path", sorted(ROOT.glob("tests/generated/*.cl")), ids=lambda path: path.stem)
def test_kernels_that_llvm_would_get_wrong(path):
    done = fuzz("run", path)
    assert done.returncode == 0, done.stdout + done.stderr
