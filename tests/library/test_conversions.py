"""Conversions with saturation and rounding, and loads and stores of half, against exact arithmetic."""

import math
from fractions import Fraction

import numpy as np
import pytest
from conftest import LOWEST_LEVEL
from scalars import FLOATS, INTEGERS, TYPES, assert_same, check, samples

ROUNDINGS = {"_rte": round, "_rtz": math.trunc, "_rtp": math.ceil, "_rtn": math.floor}


@pytest.fixture(params=["native", LOWEST_LEVEL])
def with_and_without_half_instructions(request, monkeypatch):
    """The driver reads the variable when it is loaded, so this must come before `run`."""
    if request.param != "native":
        monkeypatch.setenv("OCHRE_CPU_FEATURES", request.param)


def inputs(name, count=400):
    """Edge cases, and numbers on and beside the ties and limits of the narrower types."""
    values = samples(name, count, 1)
    if name in INTEGERS:
        return values
    rng = np.random.default_rng(2)
    ties = rng.integers(-4096, 4096, count) * 2.0 ** rng.integers(-27, 6, count)
    limits = rng.choice([-1, 1], count) * 2.0 ** rng.choice([7, 8, 15, 16, 31, 32, 63, 64], count)
    with np.errstate(over="ignore"):
        near = np.concatenate([ties, limits + rng.choice([-16, -1, -0.5, 0], count)]).astype(values.dtype)
        return np.concatenate([values, near, np.nextafter(near, values.dtype.type(0))])


def to_float(number, dtype, mode):
    if not math.isfinite(number) or number == 0:
        return number
    limits = np.finfo(dtype)
    exponent = abs(number).bit_length() if isinstance(number, int) else math.frexp(number)[1]
    unit = Fraction(2) ** (max(exponent - 1, limits.minexp) - limits.nmant)
    size = abs(ROUNDINGS[mode](Fraction(number) / unit) * unit)
    if size > float(limits.max):
        size = math.inf if mode in ("_rte", "_rtp" if number > 0 else "_rtn") else limits.max
    return math.copysign(size, number)


def to_integer(number, dtype, mode):
    limits = np.iinfo(dtype)
    return 0 if math.isnan(number) else ROUNDINGS[mode](min(max(number, limits.min), limits.max))


def converted(values, dtype, mode):
    convert = to_float if np.dtype(dtype).kind == "f" else to_integer
    return np.array([convert(number, dtype, mode) for number in values.tolist()], dtype)


@pytest.mark.parametrize("source", TYPES)
@pytest.mark.usefixtures("with_and_without_half_instructions")
def test_to_floating_point_in_every_rounding_mode(run, source):
    x = inputs(source)
    expected = {f"convert_{name}{mode}(x)": converted(x, FLOATS[name], mode) for name in FLOATS for mode in ROUNDINGS}
    check(run, {"x": x}, expected)


@pytest.mark.parametrize("source", TYPES)
def test_to_integers_with_saturation(run, source):
    x = inputs(source)
    modes = ROUNDINGS if source in FLOATS else ["_rte"]
    expected = {f"convert_{to}_sat{mode}(x)": converted(x, INTEGERS[to], mode) for to in INTEGERS for mode in modes}
    check(run, {"x": x}, expected)


@pytest.mark.parametrize("family, width", [("", ""), ("", "3"), ("a", "3"), ("a", "8")])
@pytest.mark.usefixtures("with_and_without_half_instructions")
def test_vload_half_reads_every_half(run, family, width):
    parts = int(width or 1)
    stride = 4 if (family, width) == ("a", "3") else parts
    halves = np.arange(2**16 * stride).astype(np.uint16).view(np.float16).reshape(-1, stride)[: -(-(2**16) // stride)]
    load = f"vload{family}_half{width}(i, in)"
    store = f"vstore{width}({load}, i, out)" if width else f"out[i] = {load}"
    out = np.zeros((len(halves), parts), np.float32)
    source = f"kernel void k(constant half *in, global float *out) {{ size_t i = get_global_id(0); {store}; }}"
    run(source, (len(halves),), None, halves, out)
    with np.errstate(invalid="ignore"):
        assert_same(out, halves[:, :parts].astype(np.float32), load)


@pytest.mark.parametrize("name", ["float", "double"])
@pytest.mark.parametrize("family, width", [("", ""), ("", "3"), ("a", "3"), ("a", "16")])
@pytest.mark.usefixtures("with_and_without_half_instructions")
def test_vstore_half_rounds_once(run, name, family, width):
    parts = int(width or 1)
    stride = 4 if (family, width) == ("a", "3") else parts
    x = inputs(name, 240)
    count = len(x) // parts
    value = f"vload{width}(i, in)" if width else "in[i]"
    modes = ["", *ROUNDINGS]
    stores = [f"vstore{family}_half{width}{mode}({value}, i + {k * count}, out);" for k, mode in enumerate(modes)]
    source = f"kernel void k(global {name} *in, global half *out) {{ size_t i = get_global_id(0); {' '.join(stores)} }}"
    out = np.zeros((len(modes), count, stride), np.float16)
    run(source, (count,), None, x, out)
    for mode, found in zip(modes, out, strict=True):
        assert_same(found[:, :parts].ravel(), converted(x, np.float16, mode or "_rte"), mode)
