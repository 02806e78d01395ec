"""Integer functions, against Python's unbounded integers."""

import numpy as np
import pytest
from scalars import INTEGERS, STANDARD, check, samples, wrap

COUNT = 1200


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize("name", INTEGERS)
def test_arithmetic_and_bit_counts(run, name, width):
    inputs = {letter: samples(name, COUNT, seed) for seed, letter in enumerate("abc")}
    a, b, c = (array.astype(object) for array in inputs.values())
    dtype = inputs["a"].dtype
    bits, limits, unsigned = dtype.itemsize * 8, np.iinfo(dtype), f"u{dtype.itemsize}"
    digits = [f"{number % 2**bits:0{bits}b}" for number in a]

    def saturate(numbers):
        return np.minimum(np.maximum(numbers, limits.min), limits.max)

    exact = {
        "min(a, b)": np.minimum(a, b),
        "max(a, b)": np.maximum(a, b),
        f"clamp(a, ({name})2, ({name})100)": np.minimum(np.maximum(a, 2), 100),
        "add_sat(a, b)": saturate(a + b),
        "sub_sat(a, b)": saturate(a - b),
        "mad_sat(a, b, c)": saturate(a * b + c),
        "hadd(a, b)": (a + b) >> 1,
        "rhadd(a, b)": (a + b + 1) >> 1,
        "mul_hi(a, b)": a * b >> bits,
        "mad_hi(a, b, c)": (a * b >> bits) + c,
        "clz(a)": [bits - len(text.lstrip("0")) for text in digits],
        "ctz(a)": [bits - len(text.rstrip("0")) for text in digits],
        "popcount(a)": [text.count("1") for text in digits],
        "bit_reverse(a)": [int(text[::-1], 2) for text in digits],
        "rotate(a, b)": [int(text[n % bits :] + text[: n % bits], 2) for text, n in zip(digits, b, strict=True)],
    }
    expected = {expression: wrap(numbers, dtype) for expression, numbers in exact.items()}
    expected |= {"abs(a)": wrap(abs(a), unsigned), "abs_diff(a, b)": wrap(abs(a - b), unsigned)}
    if bits < 64:
        inputs["low"] = inputs["b"].view(unsigned)
        expected["upsample(a, low)"] = wrap(a * 2**bits + b % 2**bits, f"{dtype.kind}{2 * dtype.itemsize}")
    check(run, inputs, expected, width)


@pytest.mark.parametrize("name", INTEGERS)
def test_bit_fields_of_every_offset_and_count(run, name):
    size = np.dtype(INTEGERS[name]).itemsize
    fields = np.array([(offset, count) for offset in range(8 * size + 1) for count in range(8 * size + 1 - offset)])
    inputs = {"a": samples(name, len(fields), 1), "b": samples(name, len(fields), 2)}
    inputs |= {"offset": fields[:, 0].astype(np.uint32), "count": fields[:, 1].astype(np.uint32)}
    a, b, offset, count = (array.astype(object) for array in inputs.values())
    mask = (1 << count) - 1
    field = a >> offset & mask
    expected = {
        "bitfield_insert(a, b, offset, count)": wrap(a & ~(mask << offset) | (b & mask) << offset, INTEGERS[name]),
        "bitfield_extract_unsigned(a, offset, count)": wrap(field, f"u{size}"),
        "bitfield_extract_signed(a, offset, count)": wrap(field - (field * 2 & 1 << count), f"i{size}"),
    }
    check(run, inputs, expected)


def test_24_bit_products(run):
    inputs = {"a": samples("int", COUNT, 1) >> 8, "b": samples("int", COUNT, 2) >> 8, "c": samples("int", COUNT, 3)}
    a, b, c = inputs.values()
    check(run, inputs, {"mul24(a, b)": a * b, "mad24(a, b, c)": a * b + c})


@pytest.mark.parametrize("signs", ["uu", "ss", "us", "su"])
def test_dot_products(run, signs):
    result = "uint" if signs == "uu" else "int"
    inputs = {"a": samples("uint", COUNT, 1), "b": samples("uint", COUNT, 2), "c": samples(result, COUNT, 3)}
    first, second = ("uchar" if sign == "u" else "char" for sign in signs)
    product = (inputs["a"].view(INTEGERS[first]).astype(int) * inputs["b"].view(INTEGERS[second])).reshape(-1, 4).sum(1)
    limits = np.iinfo(INTEGERS[result])
    total = np.clip(product + inputs["c"], limits.min, limits.max)
    expected = {
        f"dot(as_{first}4(a), as_{second}4(b))": product,
        f"dot_4x8packed_{signs}_{result}(a, b)": product,
        f"dot_acc_sat(as_{first}4(a), as_{second}4(b), c)": total,
        f"dot_acc_sat_4x8packed_{signs}_{result}(a, b, c)": total,
    }
    check(run, inputs, {expression: array.astype(INTEGERS[result]) for expression, array in expected.items()})


@pytest.mark.parametrize("name, source_width, mask_width", [("char", 16, 4), ("short", 2, 8), ("long", 8, 16)])
def test_shuffles_ignore_the_masks_high_bits(run, name, source_width, mask_width):
    vector, result = f"{name}{source_width}", f"{name}{mask_width}"
    source = f"""kernel void k(global {vector} *in, global u{result} *mask, global {result} *out) {{
        size_t i = get_global_id(0);
        out[2 * i] = shuffle(in[2 * i], mask[i]);
        out[2 * i + 1] = shuffle2(in[2 * i], in[2 * i + 1], mask[i]);
    }}"""
    values = samples(name, 50 * 2 * source_width, 1).reshape(50, -1)
    mask = samples("u" + name, 50 * mask_width, 2).reshape(50, -1)
    out = np.zeros((50, 2, mask_width), values.dtype)
    run(source, (50,), None, values, mask, out, options=STANDARD)
    for k, count in enumerate([source_width, 2 * source_width]):
        np.testing.assert_array_equal(out[:, k], np.take_along_axis(values, (mask % count).astype(int), 1))


@pytest.mark.parametrize("name", ["char", "short", "int", "long"])
@pytest.mark.parametrize("form", ["-X", "X + Y", "X - Y", "X * Y", "~X", "X << 1", "abs(x)", "abs_diff(x, y)"])
def test_a_wrapped_result_keeps_its_sign_in_later_operations(run, name, form):
    x, y = samples(name, 512, 1), samples(name, 512, 2)
    a, b = x.astype(object), y.astype(object)
    exact = {"-X": -a, "X + Y": a + b, "X - Y": a - b, "X * Y": a * b, "~X": ~a, "X << 1": 2 * a, "abs(x)": abs(a)}
    r = wrap(exact.get(form, abs(a - b)), x.dtype)
    result = f"({name})({form.replace('X', '(ulong)x').replace('Y', '(ulong)y')})"
    expected = {
        f"(long){result}": r.astype(np.int64),
        f"{result} < 0": (r < 0).astype(np.int32),
        f"{result} > y": (r > y).astype(np.int32),
        f"{result} >> 3": r >> 3,
        f"{result} / 3": np.where(r < 0, (r + 2) // 3, r // 3),
        f"min({result}, y)": np.minimum(r, y),
        f"(float){result}": r.astype(np.float32),
    }
    # In one kernel, the first use would decide how the result is held for all.
    for expression, values in expected.items():
        check(run, {"x": x, "y": y}, {expression: values})
