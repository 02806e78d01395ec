"""An option, attribute or pragma that changes results is honoured or refused, and holds in every variant."""

import sys

import numpy as np
import pyopencl as cl
import pytest
from conftest import ROOT
from numpy.testing import assert_array_equal
from test_programs import BINARIES, Program, built, compiled, first_four, reloaded

sys.path.insert(0, str(ROOT / "tools"))

from accuracy import cases, evaluate, ulp_errors
from math_functions import FUNCTIONS, TYPES, UNLIMITED

FLUSH = "-cl-denorms-are-zero"
MATH_OPTIONS = [
    "",
    "-cl-fast-relaxed-math",
    "-cl-unsafe-math-optimizations",
    "-cl-finite-math-only -cl-no-signed-zeros -cl-mad-enable",
    "-ffast-math",
    FLUSH,
    f"{FLUSH} -cl-fast-relaxed-math",
]
# Squaring the second needs 25 bits, so the difference is zero after two roundings and not after one.
NEARLY_CANCELLING = [1, 1 + 2.0**-12, 1 + 2.0**-11]


def log_of_failure(ctx, source, options=""):
    with pytest.raises(cl.Error) as raised:
        cl.Program(ctx, source).build(options)
    return str(raised.value)


@pytest.mark.parametrize("options", MATH_OPTIONS)
def test_knowing_an_operand_changes_no_result(run, monkeypatch, options):
    """Each expression is computed with numbers from memory, and with the same ones from a table that folds."""
    monkeypatch.setenv("OCHRE_EFFORT", "full")
    expressions = [
        "x / (float)n[2]",
        "x * (float)n[1]",
        "x + (float)n[0]",
        "x - (float)n[0]",
        "x * (float)n[0] + y",
        "fma(x, (float)n[1], (float)n[0])",
        "x * (float)n[2] * (float)n[3]",
        "x + (float)n[2] + (float)n[3]",
        "x < (float)n[1] ? x : (float)n[1]",
        "(float)((double)x * n[1])",
        "fmin((float)n[0], -(float)n[0])",
        "fmax(-(float)n[0], (float)n[0])",
        "fmin(x, (float)n[1])",
        "as_float(n[2]) * 3",
        "as_float(n[2]) > 0",
        "sqrt((float)n[2]) + (float)n[3] / (float)n[2]",
        "pow(y, (float)n[3]) + exp((float)n[1]) + rsqrt((float)n[2]) + sin((float)n[2])",
        "(int)(n[2] * 1e9f)",
        "(uint)(n[2] * -1.0f)",
        "(uchar)(n[2] * 100.0f)",
        "(short)(n[2] * 1e9)",
        "(long)(n[2] * 1e30f)",
        "(ulong)(n[2] * -1.0)",
    ]
    stores = "".join(f"*out++ = {expression};" for expression in expressions)
    source = f"""
    constant int table[] = {{0, 1, 41, 3}};
    kernel void k(global float *out, global const float *xs, global const int *given) {{
        float x = xs[get_global_id(0)], y = 1.5f + get_global_id(0);
        out += get_global_id(0) * 2 * {len(expressions)};
        {{ global const int *n = given; {stores} }}
        {{ constant int *n = table; {stores} }}
    }}"""
    xs = np.float32([0, -0.0, 1e-40, -1e-45, 1.2e-38, 3e38, np.inf, 1e-8, *range(41, 41 * 57, 41)])
    out = np.zeros((len(xs), 2, len(expressions)), np.float32)
    run(source, xs.shape, None, out, xs, np.int32([0, 1, 41, 3]), options=options)
    out[np.isnan(out)] = np.nan
    for at, expression in enumerate(expressions):
        assert_array_equal(out[:, 1, at].view(np.uint32), out[:, 0, at].view(np.uint32), expression)


@pytest.mark.parametrize(
    ("options", "pragma", "is_fused"),
    [
        ("-ffp-contract=off", "", False),
        ("-ffp-model=strict", "", False),
        ("-fmad=false", "", False),
        ("-cl-fast-relaxed-math -ffp-contract=off", "", False),
        ("-ffp-contract=off", "#pragma OPENCL FP_CONTRACT DEFAULT", False),
        ("", "#pragma STDC FP_CONTRACT OFF", False),
        ("", "#pragma clang fp reassociate(off) contract(off)", False),
        ("-ffp-contract=off -ffp-contract=fast", "", True),
        ("-ffp-contract=off", "#pragma OPENCL FP_CONTRACT ON", True),
    ],
)
def test_contraction(run, options, pragma, is_fused):
    body = "x[0] = x[1] * x[1] - x[2];\n#ifdef FP_FAST_FMAF\nx[1] = 0;\n#endif\n"
    values = np.float32(NEARLY_CANCELLING)
    run(f"kernel void k(global float *x) {{\n{pragma}\n{body}}}", (1,), None, values, options=options)
    has_instruction = values[1] == 0
    assert values[0] == (2.0**-24 if is_fused and has_instruction else 0)


@pytest.mark.parametrize(
    ("options", "pragma", "is_product"),
    [
        ("-cl-fast-relaxed-math", "", True),
        ("-cl-fast-relaxed-math", "#pragma clang fp reciprocal(off)", False),
        ("-cl-fast-relaxed-math", "#pragma float_control(precise, on)", False),
        ("-cl-fast-relaxed-math -cl-ochre-reproducible", "", False),
        ("-ffast-math -fno-fast-math", "", False),
    ],
)
def test_division_by_a_literal_is_a_product_only_where_that_is_allowed(run, options, pragma, is_product):
    values = np.float64([49])
    run(f"kernel void k(global double *x) {{\n{pragma}\n*x /= 49; }}", (1,), None, values, options=options)
    assert values[0] == (49 * (1 / 49) if is_product else 1)


@pytest.mark.parametrize("effort", ["quick", "full"])
@pytest.mark.parametrize("option", ["-fwrapv", "-fno-strict-overflow"])
def test_signed_overflow_wraps_on_request(run, monkeypatch, option, effort):
    monkeypatch.setenv("OCHRE_EFFORT", effort)
    source = """
    kernel void k(global int *out, int large) {
        int i = get_global_id(0), rounds = 0;
        for (int j = large - i; j > 0; j++) rounds++;
        out[large + i + large + 2] = rounds;
    }"""
    out = np.zeros(32, np.int32)
    run(source, out.shape, None, out, np.int32(2**31 - 1), options=option)
    assert_array_equal(out, np.arange(1, 33))


def test_a_signed_shift_drops_its_high_bits(run):
    source = "kernel void k(global int *out, int tag) { int i = get_global_id(0); out[((i + tag) << 1) + 1] = i; }"
    out = np.zeros((32, 2), np.int32)
    run(source, (32,), None, out, np.int32(-(2**31)))
    assert_array_equal(out[:, 1], np.arange(32))


@pytest.mark.parametrize(
    ("options", "expression", "value"),
    [
        ("", "sizeof(enum { A = 200 })", 4),
        ("-fshort-enums", "sizeof(enum { A = 200 })", 1),
        ("-fsingle-precision-constant", "sizeof 1.0", 4),
        ("-ze-single-precision-constant", "sizeof 1.0", 4),
        ("-cl-nv-cstd=CL1.1", "__OPENCL_C_VERSION__", 110),
        ("-cl-ext=+cl_khr_fp16", "HAS_HALF", 1),
        ("-cl-ext=-cl_khr_fp16", "HAS_HALF", 0),
        (
            "-O3 -Wall -fno-inline -fsigned-char -fno-bin-source -cl-nv-maxrregcount=32 -cl-intel-256-GRF-per-thread",
            "7",
            7,
        ),
    ],
)
def test_other_compilers_options(run, options, expression, value):
    source = f"""
    #ifdef cl_khr_fp16
    #define HAS_HALF 1
    #else
    #define HAS_HALF 0
    #endif
    kernel void k(global int *out) {{ *out = {expression}; }}"""
    out = np.int32([-1])
    run(source, (1,), None, out, options=options)
    assert out[0] == value


def test_options_that_cannot_be_honoured_are_refused_by_name(ctx):
    refused = "-funsigned-char -fno-signed-char -fpack-struct=2 -ftrapv -ffp-contract=maybe -ffp-eval-method=double"
    refused += " -fdenormal-fp-math=positive-zero -ftrivial-auto-var-init=zero -nv-m32 -Wp,-DN=1"
    for option in refused.split():
        assert f"the option '{option}' would change results" in log_of_failure(ctx, "kernel void k() {}", option)


def test_attributes_and_pragmas_that_cannot_be_honoured_are_refused(ctx):
    for text in [
        "typedef int tiny __attribute__((mode(QI)));",
        "void end(int *); void f() { int x __attribute__((cleanup(end))); }",
        'int f() { return 1; } int g() __attribute__((alias("f")));',
        "void f(__attribute__((address_space(3))) int *p) {}",
        "void f(global int *p __attribute__((endian(big)))) {}",
        "#pragma STDC FENV_ROUND FE_UPWARD",
        "#pragma OPENCL SELECT_ROUNDING_MODE rtz",
        "#pragma clang fp eval_method(double)",
        "#pragma options align=packed",
        "#pragma clang attribute push (__attribute__((packed)), apply_to = record)",
    ]:
        assert "would change results, and is not supported" in log_of_failure(
            ctx, f"{text}\nkernel void k() {{}}", "-w"
        )
    harmless = "#pragma STDC FENV_ROUND FE_TONEAREST\nkernel void k(global int *p __attribute__((endian(host)))) {}"
    assert cl.Program(ctx, harmless).build("-Werror").k.num_args == 1


def test_required_sub_group_size_that_does_not_exist_is_refused(ctx):
    source = "__attribute__((intel_reqd_sub_group_size(64))) kernel void k() {}"
    assert "sub-groups have 8, 16 or 32 work-items, not 64" in log_of_failure(ctx, source, "")


def test_a_binary_keeps_what_its_release_accepted(ctx, run):
    """It was built with -funsigned-char, and has a `mode` attribute and a sub-group size that nothing depends on."""
    program = Program(ctx, ctx.devices, [(BINARIES / "format-1-since-refused.bin").read_bytes()])
    program._build(b"-funsigned-char")
    assert first_four(run, program) == [100, 101, 104, 109]


FLUSHED = """
kernel void k(global float *out, global const float *x, global half *h) {
    out[0] = x[0] + x[0];
    out[1] = x[0] * 0x1p100f;
    out[2] = x[1] * 0.25f;
    out[3] = x[0] * 1.0f;
    out[4] = 0.0f + 0x1p-149f;
    out[5] = x[0] > 0;
    out[6] = exp2(x[2]);
    out[7] = x[0];
    h[0] = h[0] + h[0];
}"""


def flushes(run, program):
    out, x, half = np.ones(8, np.float32), np.float32([1e-40, 2e-38, -140]), np.float16([6e-8])
    run(cl.Kernel(program, "k"), (1,), None, out, x, half)
    assert out[7] == x[0], "a copy keeps its bits"
    assert half[0] == 2 * np.float16(6e-8), "halves are never flushed"
    assert out[:7].all() or not out[:7].any()
    return not out[0]


@pytest.mark.parametrize("effort", ["quick", "full"])
def test_denormals_are_flushed_on_request_and_only_then(ctx, run, monkeypatch, effort):
    monkeypatch.setenv("OCHRE_EFFORT", effort)
    assert flushes(run, built(ctx, FLUSHED, FLUSH))
    assert not flushes(run, built(ctx, FLUSHED))
    assert flushes(run, Program.link(ctx, [compiled(ctx, FLUSHED)], FLUSH.encode()))
    again = reloaded(ctx, built(ctx, FLUSHED, FLUSH))
    again._build(b"")
    assert flushes(run, again)
    assert np.float32(1e-40) * np.float32(2) > 0, "the host has its own mode back"


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.name)
def test_built_ins_keep_their_bounds_when_denormals_are_flushed(queue, function):
    """For arguments that are not denormal; a result that is may be zero."""
    for type_name, limit in function.limits.items():
        dtype, inputs = TYPES[type_name], dict(cases(type_name, 3000))
        tiny, limit = np.finfo(dtype).tiny, 16 if limit == UNLIMITED else limit
        if type_name == "half":
            continue
        for name in "xyz":
            values = inputs[name].copy()
            values[-600:] = tiny * 2 ** np.random.default_rng(ord(name)).uniform(0, 30, 600) * np.sign(values[-600:])
            inputs[name] = np.where(abs(values) < tiny, np.copysign(tiny * (values != 0), values), values)
        results = evaluate(queue, type_name, function.call, inputs, FLUSH)
        with np.errstate(all="ignore"):
            arguments = [inputs[name].astype(np.longdouble) for name in function.arguments]
            exact = function.reference(*arguments).astype(np.longdouble)
            may_vanish = abs(exact) < tiny * (1 + limit * np.longdouble(np.finfo(dtype).eps))
            errors = np.where(may_vanish & (results == 0), 0, ulp_errors(results, exact))
            if function.domain:
                errors = np.where(function.domain(*arguments, exact), errors, 0)
        at = errors.argmax()
        assert errors[at] <= limit, f"{type_name}: {results[at]}, not {exact[at]}, for {[it[at] for it in arguments]}"


def test_optimisations_are_switched_off_by_name(ctx, run, monkeypatch, tmp_path):
    source = "kernel void k(global uint *x) { x[0] = x[0] / 7; }"
    monkeypatch.setenv("OCHRE_DUMP", str(tmp_path))
    for names, divisions in [("", 0), ("hoist, division", 1), ("all", 2)]:
        monkeypatch.setenv("OCHRE_DISABLE", names)
        x = np.uint32([100])
        run(source, (1,), None, x)
        assert x[0] == 14
        assert sum("udiv" in path.read_text() for path in tmp_path.glob("*.ir")) == divisions
    monkeypatch.setenv("OCHRE_DISABLE", "hoisting")
    assert "no optimisation is called 'hoisting'" in log_of_failure(ctx, source)
