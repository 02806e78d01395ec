"""The `ochre` command, and the examples that it runs."""

import os
import re
import struct
import subprocess
import sys
import zlib

import pytest
from conftest import BUILT, DEVICE, LIBRARY, ROOT

EXAMPLES = BUILT / "examples"
ADD = "kernel void add(global float *a) { a[get_global_id(0)] += 1.5f; }\n"


def ochre(*words, cwd=None, **variables):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OCL_ICD_")}
    command = [LIBRARY.with_name("ochre"), *words]
    environment |= {"OCHRE_DEVICES": DEVICE} | variables
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=environment, check=False)


def test_info_describes_the_device(ctx):
    done = ochre("info")
    assert (done.returncode, done.stderr) == (0, "")
    assert f"Device 0: {ctx.devices[0].name}\n" in done.stdout
    assert re.search(rf"compute units +{ctx.devices[0].max_compute_units}\n", done.stdout)


@pytest.mark.parametrize(
    "stage, pattern",
    [
        ("ir", r"f32 = fadd"),
        ("simd", r"f32x\d+ = fadd"),
        ("llvm", r"fadd <\d+ x float>"),
        ("asm", r"addps|fadd\s+v\d+\.4s"),
        ("ptx", "ld.global"),
    ],
)
def test_compile_shows_each_stage(tmp_path, stage, pattern):
    (tmp_path / "add.cl").write_text(ADD)
    done = ochre("compile", tmp_path / "add.cl", "--emit", stage, "--local-size", "32,2")
    assert (done.returncode, done.stderr) == (0, "")
    assert re.search(pattern, done.stdout)


def test_compile_takes_options_and_finds_headers_beside_the_file(tmp_path):
    folder = tmp_path / 'my "odd" kernels'
    folder.mkdir()
    (folder / "step.h").write_text("#define STEP (BASE * 2)\n")
    (folder / "k.cl").write_text('\ufeff#include "step.h"\nkernel void k(global int *a) { *a = STEP; }')
    done = ochre("compile", folder / "k.cl", "--emit", "ir", "--", "-D", "BASE=(600 + 17)")
    assert (done.returncode, done.stderr) == (0, "")
    assert "1234:i32" in done.stdout


def test_compile_takes_build_options_anywhere(tmp_path):
    (tmp_path / "k.cl").write_text("kernel void k(global int *a, size_t n) { *a = X + Y; }")
    done = ochre("compile", "-D", "Y=34", "k.cl", "-DX=1200", "--emit", "ir", "-Wportability", cwd=tmp_path)
    assert done.returncode == 0 and "1234:i32" in done.stdout and "takes a size_t" in done.stderr


def test_compile_reports_errors_with_the_file_and_line(tmp_path):
    (tmp_path / "bad.cl").write_text(ADD + "kernel void k(global int *a) { *a = missing; }\n")
    done = ochre("compile", "bad.cl", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (1, "")
    assert "bad.cl:2:37" in done.stderr and "*a = missing;" in done.stderr


@pytest.mark.parametrize(
    "words, status, sentence",
    [
        (["compile", "absent.cl"], 1, "cannot read absent.cl"),
        (["compile", "add.cl", "--emit", "ir", "--kernel", "sub"], 1, "add"),
        (["compile", "add.cl", "--emit", "ir", "--local-size", "4,0"], 2, "sizes above 0"),
        (["compile", "add.cl", "--", "-cl-fast-relaxed-maths"], 1, "did you mean '-cl-fast-relaxed-math'"),
        (["run", "add.cl"], 127, "write ./add.cl"),
        (["run", "./add.cl"], 126, "Permission denied"),
    ],
)
def test_mistakes_get_a_sentence(tmp_path, words, status, sentence):
    (tmp_path / "add.cl").write_text(ADD)
    done = ochre(*words, cwd=tmp_path)
    assert done.returncode == status
    assert sentence in done.stderr


def test_run_passes_on_arguments_and_the_exit_status():
    done = ochre("run", "sh", "-c", 'echo "$@"; exit 7', "sh", "--help", "two words")
    assert (done.returncode, done.stdout) == (7, "--help two words\n")


def test_run_shows_only_ochre_and_lets_the_cpu_stand_in():
    script = "import pyopencl as cl; (p,) = cl.get_platforms(); print(p.name, p.get_devices()[0].type)"
    done = ochre("run", sys.executable, "-c", script, OCHRE_DEVICES="cpu")
    assert done.stdout == "Ochre 4\n"
    assert done.stderr.count("\n") == 1 and "the CPU stands in" in done.stderr
    done = ochre("run", sys.executable, "-c", script, OCHRE_DEVICES="cpu", OCHRE_CPU_AS_GPU="0")
    assert (done.stdout, done.stderr) == ("Ochre 2\n", "")


@pytest.mark.parametrize("maker, vendor", [("nvidia", "NVIDIA Corporation"), ("intel", "Intel(R) Corporation")])
def test_run_as_changes_the_platforms_vendor_and_not_its_name(maker, vendor):
    script = "import pyopencl; (platform,) = pyopencl.get_platforms(); print(platform.name, platform.vendor)"
    assert ochre("run", "--as", maker, sys.executable, "-c", script).stdout == f"Ochre {vendor}\n"
    assert "possible values: nvidia, intel" in ochre("run", "--as", "acme", "true").stderr


def test_run_needs_no_writable_cache(tmp_path):
    script = 'cat "$OCL_ICD_VENDORS"*.icd'
    done = ochre("run", "sh", "-c", script, XDG_CACHE_HOME=os.devnull, XDG_RUNTIME_DIR="", TMPDIR=tmp_path)
    assert done.stdout == f"{LIBRARY.resolve()}\n"


@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("examples/*.c")))
def test_example_checks_its_own_result(name, tmp_path):
    (tmp_path / "from_file.cl").symlink_to(EXAMPLES / "from_file.cl")
    needs_cpu = "CL_DEVICE_TYPE_CPU" in (ROOT / f"examples/{name}.c").read_text()
    done = ochre("run", EXAMPLES / name, cwd=tmp_path, OCHRE_DEVICES=f"{DEVICE},cpu" if needs_cpu else DEVICE)
    assert done.returncode == 0, done.stdout + done.stderr
    if name == "mandelbrot":
        picture = (tmp_path / "mandelbrot.png").read_bytes()
        width, height = struct.unpack_from(">II", picture, 16)
        rows = zlib.decompressobj().decompress(picture[picture.index(b"IDAT") + 4 :])
        assert len(rows) == (1 + width) * height and len(set(rows)) > 100


def test_example_prints_the_build_log(tmp_path):
    (tmp_path / "stray.cl").write_text("kernel void rot13(global char *a) {/n a[0] = 1; }")
    done = ochre("run", EXAMPLES / "from_file", tmp_path / "stray.cl")
    assert done.returncode == 1
    assert "The build failed" in done.stderr and "/n" in done.stderr
