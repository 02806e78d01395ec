"""docs/limits.md: long programs work, and programs past a limit get an error that names it.

Every call is made on a thread with a small stack, in a process whose memory is capped.
"""

import os
import resource
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest
from conftest import SMALL_STACK

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "bench"))
from long_programs import FORMS, INPUT, ITEMS, X, kernel

LONG = os.environ.get("OCHRE_TEST_STRESS") == "long"
ON_GPU = os.environ["OCHRE_TEST_DEVICE"] == "gpu"


@pytest.fixture
def launch(run):
    """Builds and runs a source of the kind that `long_programs` writes."""

    def work(source, options, more):
        out = np.zeros(ITEMS, np.uint32)
        run(source, (ITEMS,), (ITEMS,), INPUT.copy(), out, *more, options=options)
        return out

    def launch(source, options="", more=(), memory=3 << 30):
        if not ON_GPU:
            resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
        threading.stack_size(SMALL_STACK)
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(work, source, options, more).result()

    return launch


def body(text, before=""):
    return kernel([text], X, before).source


def levels(count, first, later):
    """Definitions number 0 to `count`. In `later`, @ stands for the number and $ for the one before."""
    return "\n".join([first, *(later.replace("@", str(n)).replace("$", str(n - 1)) for n in range(1, count + 1))])


@pytest.mark.parametrize("name", FORMS)
def test_long_programs(launch, name):
    form, length = FORMS[name]
    program = form(length if LONG or name in ("sum_of_floats", "else_if") else length // 10)
    np.testing.assert_array_equal(launch(program.source), program.expected)


@pytest.mark.skipif(ON_GPU, reason="NVIDIA's assembler takes minutes")
def test_more_live_values_than_a_usual_stack_holds(launch):
    count = 12_000
    loads = [f"uint t{k} = ((volatile global uint *)a)[i + {k}];" for k in range(count)]
    mixes = [f"r = r * 3 ^ t{k};" for k in reversed(range(count))]
    expected = X
    for k in reversed(range(count)):
        expected = expected * np.uint32(3) ^ INPUT[k:][:ITEMS]
    np.testing.assert_array_equal(launch(kernel(loads + mixes, X).source), expected)


TWICE = "uint f@(uint r) { return f$(f$(r)); }"
HEAD = "__attribute__((noinline)) uint f@(uint *p0, uint *p1, uint *p2, uint *p3, uint *p4, uint *p5, uint *p6, "
HEAD += "uint *p7, uint *p8, uint *p9, global uint *g, local uint *l)"
NEXT = "p1, p2, p3, p4, p5, p6, p7, p8, p9"
# Copying for each call, each round or each address space would never end. What would take long is never run.
HANDLED = {
    "calls": body("if (a[0] == 0) r = f60(r);", levels(60, "uint f0(uint r) { return r * r + 1; }", TWICE)),
    "inlining": body(
        "if (a[0] == 0) r = f60(r);",
        levels(60, "uint f0(uint r) { return r * r + 1; }", "__attribute__((always_inline)) " + TWICE),
    ),
    "address spaces": body(
        "local uint l; if (a[0] == 0) r = f14(&x, &x, &x, &x, &x, &x, &x, &x, &x, &x, out, &l);",
        levels(
            14,
            HEAD.replace("@", "0") + " { return *p0 + *p1 + *p2 + *p3 + *p4 + *p5 + *p6 + *p7 + *p8 + *p9; }",
            HEAD + f" {{ *p0 += 1; return f$({NEXT}, g, g, l) * f$({NEXT}, l, g, l) + f$({NEXT}, p0, g, l); }}",
        ),
    ),
    "unrolling": body("if (a[0] == 0)" + '\n_Pragma("unroll") for (int j = 0; j < 100; j++)' * 8 + " r = r * r + j;"),
    "unrolling by a factor": body("if (a[0] == 0)\n#pragma unroll 1000000\nfor (uint j = 0; j < x; j++) r *= r + j;"),
    "nested loops": body("if (a[0] == 0)" + "for (uint j = 0; j < x; j++)\n" * 250 + "r = r * r + j;"),
    "nested types": body(
        "if (a[0] == 0) { S22 s = {0}; s = ((global S22 *)out)[x]; ((global S22 *)out)[i] = s; }",
        levels(22, "typedef char S0;", "typedef struct { S$ a, b; } S@;"),
    ),
    "empty types": body(
        "S60 s = {}, t = s; s = t;", levels(60, "typedef struct {} S0;", "typedef struct { S$ a, b; } S@;")
    ),
    "deep types": body("S9000 s = {0}, t = s;", levels(9000, "typedef int S0;", "typedef struct { S$ a[1]; } S@;")),
    "parentheses": body("r = " + "(" * 5000 + "x" + ")" * 5000 + ";"),
    "blocks": body("{" * 15_000 + "}" * 15_000),
}


@pytest.mark.parametrize("effort", ["quick", "full"])
@pytest.mark.parametrize("name", HANDLED)
def test_programs_that_could_explode(launch, monkeypatch, name, effort):
    if ON_GPU and name == "nested types":
        pytest.skip("a GPU has less private memory")
    monkeypatch.setenv("OCHRE_EFFORT", effort)
    np.testing.assert_array_equal(launch(HANDLED[name], "-cl-std=CL3.0 -w"), X)


WAITS = "uint f0(uint r) { barrier(CLK_LOCAL_MEM_FENCE); return r * r + 1; }"
READS = "uint f0(image2d_t m, uint r) { return read_imageui(m, (int2)(r, 0)).x; }"
REFUSED = {
    "source size": (lambda: " " * (257 << 20), "the source is larger than"),
    "tokens": (lambda: "," * (17 << 20), "more than 16777216 tokens"),
    "macros": (lambda: levels(60, "#define M0", "#define M@ M$ M$") + "\nM60", "macros expand to more than"),
    "macro arguments": (lambda: "#define D(x) x x\n" + "D(" * 60 + "a" + ")" * 60, "macros expand to more than"),
    "pasting": (lambda: "#define P(x) x##x\n#define D(x) P(x)\n" + "D(" * 60 + "a" + ")" * 60, "macros expand"),
    "long tokens": (lambda: levels(20, f"#define M0 {'a' * 100_000}", "#define M@ M$ M$") + "\nM20", "bytes after"),
    "nesting": (lambda: body("r = " + "(" * 30_000 + "x" + ")" * 30_000 + ";"), "nested more than 20000 deep"),
    "nested loops": (lambda: body("for (uint j = 0; j < x; j++)\n" * 5000 + "r *= r;"), "loops are nested more than"),
    "chain": (lambda: body("r = x" + " + x" * 250_000 + ";"), "chains more than 200000"),
    "recursion": (
        lambda: body("r = f(r);", "int f(int); int g(int n) { return f(n); } int f(int n) { return g(n); }"),
        "f calls g calls f",
    ),
    "barrier tree": (lambda: body("r = f60(r);", levels(60, WAITS, TWICE)), "is too large"),
    "barrier chain": (
        lambda: body("r = f9000(r);", levels(9000, WAITS, "uint f@(uint r) { return f$(r * r + 1); }")),
        "is too large",
    ),
    "image tree": (
        lambda: (
            levels(60, READS, "uint f@(image2d_t m, uint r) { return f$(m, f$(m, r)); }")
            + "kernel void k(image2d_t m, global uint *out) { *out = f60(m, *out); }"
        ),
        "is too large",
    ),
    "private object": (lambda: body("uint v[1 << 30];"), "too many for private memory"),
    "private memory": (
        lambda: body("".join(f"volatile uint v{n}[1 << 27]; v{n}[i] = x; r += v{n}[i % 3];" for n in range(100))),
        "bytes of private memory",
    ),
    "local memory": (lambda: body("volatile local uint v[1 << 20]; v[i] = 1;"), "bytes of local memory"),
    "initial values": (
        lambda: body("r = c0[x];", "".join(f"constant char c{n}[] = {{[200000000] = 1}};" for n in range(100))),
        "initial values",
    ),
    "ranges of initial values": (
        lambda: "constant char c[1000][1000][1000] = {[0 ... 999] = {[0 ... 999] = {[0 ... 999] = 1}}};",
        "takes at most 1048576 values",
    ),
}


def refusal(launch, source, capfd, options=""):
    """The build log, or what the driver says of the call that failed."""
    with pytest.raises(cl.Error) as failure:
        launch(source, options)
    said = str(failure.value) + capfd.readouterr().err
    assert "Ochre has a bug" not in said
    return said


@pytest.mark.parametrize("name", REFUSED)
def test_programs_past_a_limit(launch, monkeypatch, capfd, name):
    monkeypatch.setenv("OCHRE_LOG", "1")
    source, cause = REFUSED[name]
    # With less, the compiler sees that memory will not do before it has counted the tokens.
    launch = partial(launch, memory=6 << 30) if name == "tokens" else launch
    assert cause in refusal(launch, source(), capfd)
    np.testing.assert_array_equal(launch(body("")), X)


def test_includes_past_a_limit(launch, capfd, tmp_path):
    os.mkfifo(tmp_path / "pipe.h")
    (tmp_path / "itself.h").write_text('#include "itself.h"\n')
    (tmp_path / "tree0.h").touch()
    for level in range(1, 61):
        (tmp_path / f"tree{level}.h").write_text(f'#include "tree{level - 1}.h"\n' * 2)
    with open(tmp_path / "sparse.h", "wb") as file:
        file.truncate(1 << 32)
    for name, cause in [
        ("pipe.h", "it is not a plain file"),
        ("itself.h", "included more than 200 deep"),
        ("tree60.h", "more than 262144 files"),
        ("sparse.h", "too large"),
    ]:
        assert cause in refusal(launch, f'#include "{name}"', capfd, f"-I {tmp_path}")
