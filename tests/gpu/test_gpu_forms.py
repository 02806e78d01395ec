"""The fuzzer follows the driver's log until each of a hot kernel's forms has run."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from conftest import DEVICE, LIBRARY
from machine import build_mock

FUZZER = LIBRARY.with_name("ochre-fuzz")
pytestmark = pytest.mark.skipif(not FUZZER.is_file(), reason="`make fuzzer` builds ochre-fuzz beside the library")


def run_until_hot(folder, path):
    if DEVICE != "gpu":
        build_mock(folder)
        os.environ["LD_LIBRARY_PATH"] = f"{folder}:{os.environ.get('LD_LIBRARY_PATH', '')}"
    command = [FUZZER, "run", LIBRARY, "--device", "gpu", "--patience", "30", path]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_fuzzer_waits_for_the_merged_forms(tmp_path):
    (tmp_path / "add.cl").write_text(
        "kernel void k(global int *a, int n) { a[get_global_id(0)] += n; }\n"
        "// reference: first launch\n"
        "// run: global=524288 local=128 a=[1; 524288] n=3\n"
    )
    done = run_until_hot(tmp_path, tmp_path / "add.cl")
    assert re.fullmatch(r"0 of 1 failed; [1-9] rivals were raced\n", done.stdout), done.stdout + done.stderr


def test_a_long_formula_in_a_loops_addresses_compiles(tmp_path):
    done = run_until_hot(tmp_path, Path(__file__).with_name("long_formulas.cl"))
    assert done.stdout.startswith("0 of 1 failed"), done.stdout + done.stderr
