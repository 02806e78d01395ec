"""The scalar types of OpenCL C in NumPy's terms, seeded values of them, and a way to evaluate many expressions."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

INTEGERS: dict[str, Any] = {
    "char": np.int8,
    "uchar": np.uint8,
    "short": np.int16,
    "ushort": np.uint16,
    "int": np.int32,
    "uint": np.uint32,
    "long": np.int64,
    "ulong": np.uint64,
}
FLOATS: dict[str, Any] = {"half": np.float16, "float": np.float32, "double": np.float64}
TYPES = INTEGERS | FLOATS
NAMES = {np.dtype(dtype): name for name, dtype in TYPES.items()}

PRAGMAS = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n"
STANDARD = "-cl-std=CL3.0"


def samples(name: str, count: int, seed: int) -> Array:
    """Random bit patterns, of which about half are replaced by the type's edge cases."""
    rng = np.random.default_rng(seed)
    dtype = np.dtype(TYPES[name])
    values = np.frombuffer(rng.bytes(count * dtype.itemsize), dtype).copy()
    if name in INTEGERS:
        least, most = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
        values >>= rng.choice([0, 0, dtype.itemsize * 4], count).astype(dtype)
        edges: list[Any] = [0, 1, 2, least, least + 1, most, most - 1, most // 2 + 1, max(least, -1)]
    else:
        limits = np.finfo(dtype)
        sizes: list[Any] = [0.0, 0.5, 1.0, 2.5, limits.max, limits.tiny, limits.smallest_subnormal, np.inf, np.nan]
        edges = sizes + [-size for size in sizes]
    return np.where(rng.random(count) < 0.5, rng.choice(np.array(edges, dtype), count), values)


def wrap(numbers: Array, dtype: Any) -> Array:
    """Python integers, reduced to the bits of an integer type."""
    return np.array([int(number) % 2**64 for number in numbers], np.uint64).astype(dtype)


def assert_same(found: Array, expected: Array, what: str) -> None:
    """Equal bits, except that any NaN matches any other."""
    assert found.dtype == expected.dtype, what
    np.testing.assert_array_equal(found, expected, what)
    if found.dtype.kind == "f":
        np.testing.assert_array_equal(np.signbit(found) | np.isnan(found), np.signbit(expected) | np.isnan(found), what)


def check(
    run: Callable[..., None], inputs: dict[str, Array], expected: dict[str, Array], width: int = 1, group: int = 0
) -> None:
    """Evaluates each expression of `expected` in one kernel, on `width` components of each input at a time."""

    def load(name: str) -> str:
        return f"vload{width}(i, {name}_in)" if width > 1 else f"{name}_in[i]"

    def store(expression: str, k: int) -> str:
        return f"vstore{width}({expression}, i, out{k});" if width > 1 else f"out{k}[i] = {expression};"

    suffix = width if width > 1 else ""
    parameters = [f"global const {NAMES[array.dtype]} *{name}_in" for name, array in inputs.items()]
    parameters += [f"global {NAMES[array.dtype]} *out{k}" for k, array in enumerate(expected.values())]
    body = [f"{NAMES[array.dtype]}{suffix} {name} = {load(name)};" for name, array in inputs.items()]
    body += [store(expression, k) for k, expression in enumerate(expected)]
    source = f"kernel void k({', '.join(parameters)}) {{\nsize_t i = get_global_id(0);\n" + "\n".join(body) + "\n}"

    outputs = [np.zeros_like(array) for array in expected.values()]
    local_size = (group,) if group else None
    run(PRAGMAS + source, (len(outputs[0]) // width,), local_size, *inputs.values(), *outputs, options=STANDARD)
    for (expression, array), found in zip(expected.items(), outputs, strict=True):
        assert_same(found, array, expression)
