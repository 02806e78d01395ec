"""The math, common and geometric built-ins: error bounds, prescribed values and reproducible mode."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import LOWEST_LEVEL, has_x86_flag

TOOLS = Path(__file__).resolve().parent.parent / "tools"
sys.path.insert(0, str(TOOLS))

from accuracy import cases, evaluate, measure, ulp_errors  # noqa: E402
from math_functions import FUNCTIONS, TYPES, UNLIMITED  # noqa: E402

CASES = 3000
DEVICE = os.environ["OCHRE_TEST_DEVICE"]
REPRODUCIBLE = "--options=-cl-ochre-reproducible"
INF, NAN = np.inf, np.nan

# call, then (x, y, result) for each case. These are exact, by the specification or because programs count on it.
EXACT = {
    "cos(x)": [(0, 0, 1), (-0.0, 0, 1)],
    "cosh(x) + exp(x) + exp2(x) + exp10(x) + erfc(x)": [(0, 0, 5)],
    "cospi(x)": [(0, 0, 1), (1, 0, -1), (-2, 0, 1)],
    "sinpi(x)": [(0.5, 0, 1), (1.5, 0, -1)],
    "tanpi(x)": [(0.25, 0, 1), (0.75, 0, -1)],
    "asinpi(x) + 2 * acospi(y)": [(1, -1, 2.5), (-1, 0, 0.5)],
    "atanpi(x)": [(INF, 0, 0.5), (-1, 0, -0.25)],
    "atan2pi(x, y)": [(0, -0.0, 1), (-0.0, -1, -1), (1, 0, 0.5), (INF, -INF, 0.75), (-INF, INF, -0.25), (1, -INF, 1)],
    "4 * atan(x) == acos(y)": [(1, -1, 1)],
    "tanh(x) + erf(x) + erfc(x)": [(INF, 0, 2), (-INF, 0, 0)],
    "expm1(x)": [(-INF, 0, -1)],
    "exp2(x)": [(10, 0, 1024), (-24, 0, 2**-24)],
    "log2(x) + log10(y)": [(1024, 1000, 13)],
    "pow(x, y)": [(3, 2, 9), (10, 3, 1000), (-2, 3, -8), (NAN, 0, 1), (1, NAN, 1), (-1, INF, 1), (7, 1, 7)],
    "pow(-x, y) + pown(x, (int)y)": [(2, 8, 512), (2, 6, 128), (3, 4, 162), (3, 5, 0), (0, 7, 0), (0.5, 2, 0.5)],
    "cbrt(x) + sqrt(y)": [(-27, 49, 4)],
    "hypot(x, y)": [(3, 4, 5), (-7, 0, 7)],
    "tgamma(x)": [(1, 0, 1), (5, 0, 24), (7, 0, 720)],
    "lgamma(x)": [(-1, 0, INF), (-INF, 0, INF), (-0.0, 0, INF)],
    "ilogb(x) == (x == 0 ? FP_ILOGB0 : isnan(x) ? FP_ILOGBNAN : INT_MAX)": [(0, 0, 1), (NAN, 0, 1), (-INF, 0, 1)],
    "clamp(x, (T)0, y)": [(-1, 2, 0), (1, 2, 1), (3, 2, 2), (NAN, 2, 0)],
    "max(x, y) - min(x, y)": [(1, 4, 3), (4, 1, 3)],
    "mix(x, y, (T)0.25f) + mad(x, y, x)": [(2, 6, 17)],
    "smoothstep((T)1, y, x)": [(0, 5, 0), (2, 5, 0.15625), (3, 5, 0.5), (9, 5, 1)],
    "dot((T4)(x, y, 1, 2), (T4)(y, 3, 5, x)) + dot((T2)(x, y), (T2)(1, 2))": [(2, 7, 60)],
    "dot(cross((T3)(x, y, 1), (T3)(2, 3, 5)), (T3)(1, 10, 100))": [(1, 2, -123)],
    "cross((T4)(x), (T4)(y)).w": [(INF, 1, 0)],
    "length((T4)(x, y, y, x)) + distance(x, y)": [(0, 0, 0), (INF, 1, INF), (3, -3, 12)],
}


def same(a, b):
    return (np.isnan(a) & np.isnan(b)) | ((a == b) & (np.signbit(a) == np.signbit(b)))


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.name)
def test_errors_are_within_the_bound(queue, function):
    for type_name, limit in function.limits.items():
        worst = measure(queue, function, type_name, CASES)
        assert worst.ulps <= (16 if limit == UNLIMITED else limit), f"{type_name}: {worst}"


@pytest.mark.parametrize("type_name", TYPES)
def test_exact_values(queue, type_name):
    for call, rows in EXACT.items():
        x, y, expected = np.array(rows, TYPES[type_name]).T.copy()
        results = evaluate(queue, type_name, call, {"x": x, "y": y})
        assert same(results, expected).all(), f"{call} is {results} for x = {x}, y = {y}"


@pytest.mark.parametrize("type_name", TYPES)
def test_sine_and_cosine_never_exceed_one(queue, type_name):
    x = np.linspace(-2e-3, 2e-3, 20001) * np.finfo(TYPES[type_name]).eps ** 0.5 * 3000
    call = "max(max(cos(x), sin(x + (T)M_PI_2)), cospi(x))"
    assert evaluate(queue, type_name, call, {"x": x.astype(TYPES[type_name])}).max() == 1


@pytest.mark.parametrize(
    ("type_name", "angle"),
    [("float", 16367173 * 2.0**72), ("float", 252.89820861816406), ("double", 6381956970095103 * 2.0**797)],
)
def test_angles_that_are_nearest_to_a_multiple_of_half_pi(queue, type_name, angle):
    x = np.array([angle, 2 * angle, -angle], TYPES[type_name])
    for name in ("sin", "cos", "tan"):
        results = evaluate(queue, type_name, f"{name}(x)", {"x": x})
        assert ulp_errors(results, getattr(np, name)(x.astype(np.longdouble))).max() <= 4


def test_atan_does_not_inherit_the_rounding_of_half_pi(queue):
    x = np.linspace(4, 100, 5000, dtype=np.float32)
    assert ulp_errors(evaluate(queue, "float", "atan(x)", {"x": x}), np.arctan(x.astype(np.longdouble))).max() < 0.8


@pytest.mark.parametrize("type_name", TYPES)
def test_nextafter_and_the_limit_of_fract(queue, type_name):
    inputs, info = cases(type_name, CASES), np.finfo(TYPES[type_name])
    with np.errstate(all="ignore"):
        expected = np.where(inputs["x"] == inputs["y"], inputs["y"], np.nextafter(inputs["x"], inputs["y"]))
    assert same(evaluate(queue, type_name, "nextafter(x, y)", inputs), expected).all()
    just_below_zero = {"x": np.array([-info.smallest_subnormal])}
    assert evaluate(queue, type_name, "fract(x, &t)", just_below_zero) == 1 - info.epsneg


@pytest.mark.parametrize("type_name", ["float", "double"])
def test_lgamma_of_negative_numbers(queue, type_name):
    (lgamma,) = (function for function in FUNCTIONS if function.name == "lgamma")
    x = (-np.geomspace(1e-30, 1e4, 2000)).astype(TYPES[type_name])
    tolerance = 32 * np.finfo(x.dtype).eps
    results = evaluate(queue, type_name, "lgamma(x)", {"x": x})
    np.testing.assert_allclose(results, lgamma.reference(x).astype(float), rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("prefix, options", [("native_", ""), ("", "-cl-fast-relaxed-math")])
def test_fast_functions_are_close(queue, prefix, options):
    x = np.linspace(0.1, 1.4, 500, dtype=np.float32)
    y = x[::-1] * 3
    expected = {
        "sin(x)": np.sin(x),
        "cos(x)": np.cos(x),
        "tan(x)": np.tan(x),
        "exp(x)": np.exp(x),
        "exp2(x)": 2**x,
        "exp10(x)": 10**x,
        "log(x)": np.log(x),
        "log2(x)": np.log2(x),
        "log10(x)": np.log10(x),
        "powr(x, y)": x**y,
        "sqrt(x)": np.sqrt(x),
        "rsqrt(x)": x**-0.5,
    }
    if prefix:
        expected |= {"divide(x, y)": x / y, "recip(x)": 1 / x}
    for call, values in expected.items():
        results = evaluate(queue, "float", prefix + call, {"x": x, "y": y}, options)
        np.testing.assert_allclose(results, values, rtol=1e-5, atol=1e-6, err_msg=call)


def test_fast_geometric_functions(queue):
    inputs = {"x": np.float32([3, 0, -5]), "y": np.float32([4, 0, 12])}
    for call, expected in {
        "fast_length((float2)(x, y))": [5, 0, 13],
        "fast_distance((float3)(x, 1, 0), (float3)(0, 1, y))": [5, 0, 13],
        "fast_normalize((float4)(x, 0, 0, y)).x": [0.6, 0, -5 / 13],
    }.items():
        np.testing.assert_allclose(evaluate(queue, "float", call, inputs), expected, rtol=1e-5, err_msg=call)


def test_sqrt_is_correctly_rounded_on_request(queue):
    x = abs(cases("float", CASES)["x"])
    results = evaluate(queue, "float", "sqrt(x)", {"x": x}, "-cl-fp32-correctly-rounded-divide-sqrt")
    with np.errstate(all="ignore"):
        assert same(results, np.sqrt(x)).all()


def accuracy_script(*arguments, device="cpu", level=None):
    """The lines that tools/accuracy.py prints. It fails if an error is out of bounds."""
    command = [sys.executable, TOOLS / "accuracy.py", f"--cases={CASES}", f"--device={device}", *arguments]
    environment = os.environ | ({"OCHRE_CPU_FEATURES": level} if level else {})
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.splitlines()


def lower_levels():
    return [LOWEST_LEVEL, "avx2"] if has_x86_flag("avx512f") else [LOWEST_LEVEL]


DEPEND_ON_THE_DEVICE = "--only=exp,exp2,erf,erfc,pow,ldexp,rsqrt,sqrt,normalize"


@pytest.mark.parametrize("level", lower_levels())
def test_the_bounds_hold_on_older_processors(level):
    assert len(accuracy_script(DEPEND_ON_THE_DEVICE, level=level)) == 27


def test_the_bounds_hold_in_reproducible_mode():
    assert len(accuracy_script(DEPEND_ON_THE_DEVICE, REPRODUCIBLE, device=DEVICE)) == 27


@pytest.mark.parametrize("part", range(8))
def test_reproducible_mode_gives_the_same_bits_everywhere(part):
    """Compares this device with the CPU at each lower level, where `fma` and `half` are done in software."""
    names = [function.name for function in FUNCTIONS[part::8]]
    arguments = ["--digests", REPRODUCIBLE, f"--only={','.join(names)}"]
    here = accuracy_script(*arguments, device=DEVICE)
    assert len(here) >= len(names)
    for level in lower_levels():
        assert accuracy_script(*arguments, level=level) == here, level
