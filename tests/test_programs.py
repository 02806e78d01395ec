"""Programs: builds, separate compilation, binaries and the disk cache."""

import os
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest
from numpy.testing import assert_array_equal
from pyopencl._cl import _Program as Program
from test_process import child

STATUS = cl.status_code
BINARIES = Path(__file__).parent / "binaries"
SCALE = "kernel void k(global int *out) { out[get_global_id(0)] = FACTOR * get_global_id(0); }"


def fails(code, action, *arguments):
    with pytest.raises(cl.Error) as raised:
        action(*arguments)
    assert raised.value.code == code


def built(ctx, source, options=""):
    program = Program(ctx, source)
    program._build(options.encode())
    return program


def compiled(ctx, source, options="", headers=()):
    program = Program(ctx, source)
    program.compile(options.encode(), None, [(name, Program(ctx, text)) for name, text in headers])
    return program


def reloaded(ctx, program):
    return Program(ctx, ctx.devices, program.get_info(cl.program_info.BINARIES))


def build_info(program, name):
    return program.get_build_info(program.get_info(cl.program_info.DEVICES)[0], getattr(cl.program_build_info, name))


def first_four(run, program):
    out = np.zeros(4, np.int32)
    run(cl.Kernel(program, "k"), (4,), None, out)
    return out.tolist()


def test_a_failed_build_has_a_log_and_can_be_repeated(ctx, run):
    program = Program(ctx, SCALE)
    fails(STATUS.INVALID_PROGRAM_EXECUTABLE, cl.Kernel, program, "k")
    fails(STATUS.INVALID_BUILD_OPTIONS, program._build, b"-cl-mad-enabled")
    assert "did you mean '-cl-mad-enable'" in build_info(program, "LOG")
    fails(STATUS.BUILD_PROGRAM_FAILURE, program._build, b"")
    assert "FACTOR" in build_info(program, "LOG")
    assert build_info(program, "STATUS") == -2
    for factor in (2, 3):
        program._build(f"-D FACTOR={factor}".encode())
        assert build_info(program, "LOG") == ""
        assert first_four(run, program) == [0, factor, 2 * factor, 3 * factor]


def test_a_program_with_kernels_cannot_be_built_again(ctx):
    program = built(ctx, SCALE, "-D FACTOR=2")
    kernel = cl.Kernel(program, "k")
    fails(STATUS.INVALID_OPERATION, program._build, b"-D FACTOR=3")
    assert build_info(kernel.program._get_prg(), "OPTIONS") == "-D FACTOR=2"


def test_objects_and_libraries_link_after_a_trip_through_their_binaries(ctx, run):
    main = '#include "lib/f.h"\nkernel void k(global int *out) { out[get_global_id(0)] = f(get_global_id(0)); }'
    user = compiled(ctx, main, headers=[("lib/f.h", "int f(int);"), ("lib/f.h", "#error the first one wins")])
    parts = [compiled(ctx, "int g(int); int f(int x) { return g(x) + N; }", "-D N=100")]
    parts += [compiled(ctx, "int g(int x) { return x * x; }")]
    library = Program.link(ctx, parts, b"-create-library")
    inputs = [reloaded(ctx, user), reloaded(ctx, library)]
    assert [build_info(program, "BINARY_TYPE") for program in inputs] == [1, 2]
    executable = reloaded(ctx, Program.link(ctx, inputs, b""))
    executable._build(b"")
    assert first_four(run, executable) == [100, 101, 104, 109]

    fails(STATUS.LINK_PROGRAM_FAILURE, Program.link, ctx, [user], b"")
    fails(STATUS.LINK_PROGRAM_FAILURE, Program.link, ctx, [user, library, parts[1]], b"")
    fails(STATUS.INVALID_OPERATION, Program.link, ctx, [user, executable], b"")
    fails(STATUS.INVALID_LINKER_OPTIONS, Program.link, ctx, [user, library], b"-D N=1")


def test_a_binary_needs_no_header_file(ctx, run, tmp_path):
    header = tmp_path / "factor.h"
    header.write_text("#define FACTOR 7\n")
    program = built(ctx, '#include "factor.h"\n' + SCALE, f"-I {tmp_path}")
    header.unlink()
    # Another option makes the stored IR useless, as another release would.
    again = reloaded(ctx, program)
    again._build(b"-cl-ochre-reproducible")
    assert first_four(run, again) == [0, 7, 14, 21]
    assert again.get_info(cl.program_info.BINARIES) == program.get_info(cl.program_info.BINARIES)


@pytest.mark.parametrize("path", sorted(BINARIES.glob("format-*[0-9].bin")), ids=lambda path: path.stem)
def test_binaries_of_earlier_releases_still_run(ctx, run, path):
    """Each was linked from two units, one of them compiled with `-D N=100`. Never replace one; add to them."""
    program = Program(ctx, ctx.devices, [path.read_bytes()])
    program._build(b"")
    assert first_four(run, program) == [100, 101, 104, 109]


def test_what_is_no_binary_is_refused_with_the_reason(ctx, capfd, monkeypatch):
    monkeypatch.setenv("OCHRE_LOG", "1")
    (binary,) = built(ctx, SCALE, "-D FACTOR=2").get_info(cl.program_info.BINARIES)
    for bad, reason in [
        (binary[:-1], "cut short"),
        (binary.replace(b"FACTOR=2", b"FACTOR=3"), "damaged"),
        (binary[:8] + b"\x63" + binary[9:], "format 99"),
        (SCALE.encode(), "clCreateProgramWithSource"),
        (b"\x7fELF\x02\x01\x01\0\0\0", "another driver"),
    ]:
        fails(STATUS.INVALID_BINARY, Program, ctx, ctx.devices, [bytes(bad)])
        assert reason in capfd.readouterr().err


def test_program_scope_variables_are_shared_by_kernels_but_not_by_programs(ctx, run):
    source = """
    global int counts[2] = {10, 20};
    global int *global chosen = &counts[1];
    kernel void bump(int by) { *chosen += by; }
    kernel void k(global int *out) { out[get_global_id(0)] = counts[get_global_id(0) % 2]; }"""
    first, second = (built(ctx, source, "-cl-std=CL3.0") for _ in range(2))
    for local_size in (None, (1,)):
        run(cl.Kernel(first, "bump"), (1,), local_size, np.int32(3))
    assert first_four(run, first) == [10, 26, 10, 26]
    assert first_four(run, second) == [10, 20, 10, 20]


CACHED = """
os.environ["OCHRE_LOG"] = "1"
os.dup2(1, 2)
work(connect(), int(sys.argv[1]))
"""


def test_the_cache_serves_a_second_process_and_survives_damage(tmp_path, monkeypatch):
    monkeypatch.setenv("OCHRE_CACHE", str(tmp_path / "cache"))
    assert "kernel 'k' compiled" in child(CACHED, 2)
    assert "kernel 'k' loaded from the cache" in child(CACHED, 2)
    (entry,) = (tmp_path / "cache").glob("*/*")
    assert entry.stat().st_mode & 0o077 == 0
    assert "kernel 'k' compiled" in child(CACHED, 3)
    os.truncate(entry, entry.stat().st_size // 2)
    assert "kernel 'k' compiled" in child(CACHED, 2)
    assert "kernel 'k' loaded from the cache" in child(CACHED, 2)


LARGE = """
os.environ["OCHRE_LOG"] = "1"
os.dup2(1, 2)
source = "".join(f"int f{n}(int x) {{ return x * {n}; }}\\n" for n in range(1000))
source += "#warning mind the gap\\nkernel void k(global int *out) { out[get_global_id(0)] = F(get_global_id(0)); }"
queue = connect()
unit = cl._cl._Program(queue.context, source)
unit.compile(f"-D F=f{sys.argv[1]}".encode(), None, [])
assert "mind the gap" in unit.get_build_info(queue.device, cl.program_build_info.LOG)
program = cl._cl._Program.link(queue.context, [unit], b"")
check(queue, cl.Kernel(program, "k"), int(sys.argv[1]) * np.arange(64))
"""


def test_a_large_source_passes_the_front_end_once(tmp_path, monkeypatch):
    monkeypatch.setenv("OCHRE_CACHE", str(tmp_path))
    assert ["front end" in child(LARGE, factor) for factor in (7, 7, 8)] == [True, False, True]
    for entry in list(tmp_path.glob("*/*")):
        entry.unlink()
        child(LARGE, 7)


@pytest.mark.parametrize("setting", ["0", "/dev/null/cache"])
def test_no_cache_is_needed(monkeypatch, setting):
    monkeypatch.setenv("OCHRE_CACHE", setting)
    for _ in range(2):
        assert "kernel 'k' compiled" in child(CACHED, 2)
    assert not Path(os.environ["XDG_CACHE_HOME"], "ochre").exists()


def test_the_variable_makes_every_program_reproducible(ctx, run, monkeypatch):
    """The option is stored, so the binary stays reproducible where the variable is not set."""
    monkeypatch.setenv("OCHRE_REPRODUCIBLE", "1")
    program = built(ctx, "kernel void k(global float *x) { x[0] = x[0] * x[1] - x[2]; }")
    assert b"-cl-ochre-reproducible" in program.get_info(cl.program_info.BINARIES)[0]
    assert build_info(program, "OPTIONS") == ""
    x = np.array([1 + 2**-12, 1 + 2**-12, 1], np.float32)
    unfused = x[0] * x[1] - x[2]
    run(cl.Kernel(program, "k"), (1,), None, x)
    assert_array_equal(x[0], unfused)
