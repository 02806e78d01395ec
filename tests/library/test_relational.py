"""Relational functions and selection."""

import numpy as np
import pytest
from scalars import FLOATS, TYPES, check, samples

COUNT = 1200


@pytest.mark.parametrize("width", [1, 4])
@pytest.mark.parametrize("name", FLOATS)
def test_comparisons_and_classes(run, name, width):
    a, b = samples(name, COUNT, 1), samples(name, COUNT, 2)
    with np.errstate(invalid="ignore"):
        truths = {
            "isequal(a, b)": a == b,
            "isnotequal(a, b)": a != b,
            "isgreater(a, b)": a > b,
            "isgreaterequal(a, b)": a >= b,
            "isless(a, b)": a < b,
            "islessequal(a, b)": a <= b,
            "islessgreater(a, b)": (a < b) | (a > b),
            "isordered(a, b)": ~(np.isnan(a) | np.isnan(b)),
            "isunordered(a, b)": np.isnan(a) | np.isnan(b),
            "isfinite(a)": np.isfinite(a),
            "isinf(a)": np.isinf(a),
            "isnan(a)": np.isnan(a),
            "isnormal(a)": np.isfinite(a) & (abs(a) >= np.finfo(a.dtype).tiny),
            "signbit(a)": np.signbit(a),
        }
    true = np.int32(1) if width == 1 else np.array(-1, f"i{a.itemsize}")
    check(run, {"a": a, "b": b}, {expression: truth * true for expression, truth in truths.items()}, width)


@pytest.mark.parametrize("width", [1, 2])
@pytest.mark.parametrize("name", TYPES)
def test_scalars_select_on_any_bit_and_vectors_on_the_highest(run, name, width):
    a, b, c = (samples(name, COUNT, seed) for seed in range(3))
    signed, unsigned = c.view(f"i{c.itemsize}"), c.view(f"u{c.itemsize}")
    chosen = np.where(signed != 0 if width == 1 else signed < 0, b, a)
    mixed = (a.view(signed.dtype) & ~signed | b.view(signed.dtype) & signed).view(a.dtype)
    expected = {"select(a, b, s)": chosen, "select(a, b, u)": chosen, "bitselect(a, b, c)": mixed}
    check(run, {"a": a, "b": b, "c": c, "s": signed, "u": unsigned}, expected, width)


@pytest.mark.parametrize("width", [1, 2, 3, 16])
def test_any_and_all(run, width):
    rng = np.random.default_rng(1)
    negative = rng.random((100, width)) < rng.choice([0.05, 0.95], (100, 1))
    a = np.where(negative, -2, 127).astype(np.int8).ravel()
    result = f"(int{width if width > 1 else ''})"
    expected = {f"{result}any(a)": negative.any(1), f"{result}all(a)": negative.all(1)}
    check(run, {"a": a}, {key: truth.repeat(width).astype(np.int32) for key, truth in expected.items()}, width)


@pytest.mark.parametrize("name", FLOATS)
def test_a_choice_between_zeros_keeps_the_sign_of_the_one_chosen(run, name):
    x = samples(name, COUNT, 1)
    for relation, holds in {"<": x < 0, "<=": x <= 0, ">": x > 0, ">=": x >= 0}.items():
        for value in [0.0, -0.0]:
            zero, text = TYPES[name](value), f"({name}){value}f"
            check(run, {"x": x}, {f"x {relation} {text} ? x : {text}": np.where(holds, x, zero)})
            check(run, {"x": x}, {f"x {relation} {text} ? {text} : x": np.where(holds, zero, x)})


@pytest.mark.parametrize("name", FLOATS)
def test_a_bound_is_chosen_over_a_signalling_nan(run, name):
    x, one = samples(name, COUNT, 1), TYPES[name](1)
    bits = x.view(f"u{x.itemsize}")
    bits[::7] = TYPES[name](np.inf).view(bits.dtype) + 1
    with np.errstate(invalid="ignore"):
        below, above = x < one, x > one
    expected = {f"x < 1 ? x : ({name})1": np.where(below, x, one), f"x > 1 ? x : ({name})1": np.where(above, x, one)}
    check(run, {"x": x}, expected)
