#!/usr/bin/env python3
"""Measures the largest error of each math built-in through an OpenCL driver. Needs NumPy and PyOpenCL.

The driver is the first platform that the loader finds; `ochre run` or OCL_ICD_VENDORS chooses it.
"""

import argparse
import hashlib
import re
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pyopencl as cl
from math_functions import FUNCTIONS, PI, ROUNDED, TYPES, UNLIMITED, Array, Function

PAGE = Path(__file__).resolve().parent.parent / "docs/accuracy.md"
DEVICE_TYPES = {"cpu": cl.device_type.CPU, "gpu": cl.device_type.GPU}
TABLE_HEAD = "| function | float: CPU | GPU | allowed | double: CPU | GPU | allowed |\n| --- |" + " ---: |" * 6
KERNEL = """
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef {type} T;
typedef {type}2 T2;
typedef {type}3 T3;
typedef {type}4 T4;

kernel void evaluate(global T *results, global const T *xs, global const T *ys, global const T *zs, global int *ns) {{
    size_t id = get_global_id(0);
    T x = xs[id], y = ys[id], z = zs[id], t;
    int n = ns[id], i;
    results[id] = {call};
}}
"""


@dataclass(frozen=True)
class Worst:
    ulps: float
    case: str


def special_values(dtype: type[np.floating]) -> Array:
    info = np.finfo(dtype)
    edges = [info.smallest_subnormal, info.smallest_normal, info.max, 1 - info.epsneg, 1 + info.eps, 2 / info.eps]
    values = np.array([0, 0.25, 0.5, 1, 1.5, 2, 3, np.inf, np.nan, *edges], dtype)
    return np.concatenate([values, -values])


def random_values(dtype: type[np.floating], count: int, random: np.random.Generator) -> Array:
    """A mixture that has every exponent, and is dense where functions change method or cancel.

    Only exactly rounded operations are used, so a seed gives the same values on every machine.
    """
    info = np.finfo(dtype)

    def scaled(least: int, most: int) -> Array:
        return np.ldexp(random.random(count) + 1, random.integers(least, most, count))

    kinds = [
        np.frombuffer(random.bytes(count * info.bits // 8), dtype),
        2 * random.random(count),
        12 * random.random(count),
        1.2 * info.maxexp * random.random(count),
        scaled(-6, 6),
        scaled(-info.nmant - 4, info.nmant + 4),
        scaled(info.minexp - info.nmant, info.minexp + 2),
        1 + scaled(-info.nmant, -1) * random.choice([-1, 1], count),
        np.floor(scaled(0, info.nmant)) * PI / 2,
        np.floor(scaled(0, 8)) / 2,
    ]
    chosen = np.choose(random.integers(len(kinds), size=count), [kind.astype(dtype) for kind in kinds])
    return np.where(random.random(count) < 0.5, chosen, -chosen)


@cache
def cases(type_name: str, count: int) -> dict[str, Array]:
    """Every pair of special values, then `count` seeded cases."""
    dtype, random = TYPES[type_name], np.random.default_rng(1)
    with np.errstate(all="ignore"):
        x, y, z = (random_values(dtype, count, random) for _ in range(3))
        if type_name == "half" and count >= 2**16:
            x[: 2**16] = np.arange(2**16, dtype=np.uint16).view(dtype)
        # A power has its largest errors when it is near overflow or underflow, and fma is hardest when it cancels.
        wide = x.astype(np.float64)
        rough_log2 = np.where(abs(wide - 1) < 0.5, 1.44 * (wide - 1), np.frexp(wide)[1] - 0.5)
        y[::3] = (random.uniform(-1.2, 1.2, count) * np.finfo(dtype).maxexp / rough_log2)[::3]
        z[::4] = -(x * y)[::4]
        n = np.nan_to_num(y.astype(np.float64)).clip(-(2**31), 2**31 - 1).astype(np.int32)
    special = special_values(dtype)
    first, second = (grid.ravel() for grid in np.meshgrid(special, special))
    exponents = np.repeat(
        np.resize(np.array([0, 1, -1, 2, -2, 3, -3, 2**31 - 1, -(2**31)], np.int32), len(special)), len(special)
    )
    prefix = {"x": first, "y": second, "z": random.permutation(first), "n": exponents}
    return {name: np.concatenate([prefix[name], values]) for name, values in zip("xyzn", (x, y, z, n), strict=True)}


def evaluate(queue: cl.CommandQueue, type_name: str, call: str, inputs: dict[str, Array], options: str = "") -> Array:
    """The values of the expression `call`, as `Function` describes it. Inputs that it does not use may be left out."""
    program = cl.Program(queue.context, KERNEL.format(type=type_name, call=call)).build(options)
    results = np.zeros_like(inputs["x"])
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    unused = np.zeros(len(results))
    arrays = [results, *(inputs.get(name, unused) for name in "xyzn")]
    buffers = [cl.Buffer(queue.context, flags, hostbuf=array) for array in arrays]
    program.evaluate(queue, results.shape, None, *buffers)
    cl.enqueue_copy(queue, results, buffers[0])
    return results


def ulp_errors(results: Array, exact: Array) -> Array:
    """Infinite where a NaN, an infinity or a zero is prescribed and the result differs, even by its sign."""
    info = np.finfo(results.dtype)
    overflow = np.ldexp(np.longdouble(1), info.maxexp)
    got, wanted = (values.astype(np.longdouble).clip(-overflow, overflow) for values in (results, exact))
    ulp = np.ldexp(np.longdouble(1), np.clip(np.frexp(wanted)[1] - 1, info.minexp, info.maxexp - 1) - info.nmant)
    prescribed = (exact == 0) | np.isinf(exact)
    wrong = np.isnan(got) | (np.signbit(got) != np.signbit(wanted)) | (prescribed & (got != wanted))
    return np.where(
        np.isnan(exact), np.where(np.isnan(got), 0, np.inf), np.where(wrong, np.inf, abs(got - wanted) / ulp)
    )


def measure(queue: cl.CommandQueue, function: Function, type_name: str, count: int, options: str = "") -> Worst:
    inputs = cases(type_name, count)
    results = evaluate(queue, type_name, function.call, inputs, options)
    with np.errstate(all="ignore"):
        arguments = [inputs[name].astype(np.longdouble) for name in function.arguments]
        exact = function.reference(*arguments).astype(np.longdouble)
        errors = ulp_errors(results, exact)
        if function.domain:
            errors = np.where(function.domain(*arguments, exact), errors, 0)
    at = errors.argmax()
    where = ", ".join(f"{name} = {inputs[name][at]!s}" for name in function.arguments)
    return Worst(float(errors[at]), f"{function.call} is {results[at]!s} and not {exact[at]!s} for {where}")


def digest(queue: cl.CommandQueue, function: Function, type_name: str, count: int, options: str) -> str:
    """A hash of the results in which all NaNs are alike."""
    results = evaluate(queue, type_name, function.call, cases(type_name, count), options)
    results[np.isnan(results)] = np.nan
    return hashlib.sha256(results.tobytes()).hexdigest()[:16]


def rewrite_page(device: str, caption: str, errors: dict[tuple[str, str], float]) -> None:
    """Replaces one device's columns of the table, and keeps the other's."""
    text, _, old = PAGE.read_text().partition(TABLE_HEAD)
    own = list(DEVICE_TYPES).index(device)
    old_cells = {name: rest.split("|") for name, rest in re.findall(r"^\| `(\S+)` \|(.*)\|$", old, re.MULTILINE)}
    lines, exact = [TABLE_HEAD], set()
    for function in (function for function in FUNCTIONS if not function.name.startswith("half_")):
        if all(errors[function.name, type_name] <= limit <= ROUNDED for type_name, limit in function.limits.items()):
            exact.add(f"`{function.name.partition('.')[0]}`")
            continue
        cells = [cell.strip() for cell in old_cells.get(function.name, [""] * 6)]
        for first, type_name in ((0, "float"), (3, "double")):
            if (limit := function.limits.get(type_name)) is not None:
                cells[first + own] = f"{errors[function.name, type_name]:.2f}"
                cells[first + 2] = "any" if limit == UNLIMITED else f"{limit:g}"
        lines.append(f"| `{function.name}` | {' | '.join(cells)} |")
    worst_half = max(error for (_, type_name), error in errors.items() if type_name == "half")
    worst_prefixed = max(error for (name, _), error in errors.items() if name.startswith("half_"))
    worst = f"The worst error for `half` is {worst_half:.2f}, and of a `half_` function {worst_prefixed:.0f} of 8192."
    line = f"- {device.upper()}: {caption} {worst}"
    text = re.sub(rf"^- {device.upper()}: .*$", lambda _: line, text, flags=re.MULTILINE)
    lines.append(f"\nExact or correctly rounded, as required: {', '.join(sorted(exact))}.\n")
    PAGE.write_text(text + "\n".join(lines))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", choices=DEVICE_TYPES, default="cpu")
    parser.add_argument("--cases", type=int, default=200_000, help="random cases for each function and type")
    parser.add_argument("--options", default="", help="build options, as in --options=-cl-ochre-reproducible")
    parser.add_argument("--only", help="names of functions, with commas between them")
    parser.add_argument("--write", action="store_true", help="put the table in docs/accuracy.md")
    parser.add_argument("--digests", action="store_true", help="print hashes of the results, to compare two devices")
    options = parser.parse_args()
    if options.write and (options.only or options.digests or options.options):
        parser.error("the table is of every function's errors with no build options, so --write stands alone")
    names = options.only.split(",") if options.only else [function.name for function in FUNCTIONS]
    if unknown := set(names) - {function.name for function in FUNCTIONS}:
        parser.error(f"no function is called {', '.join(sorted(unknown))}")

    device = cl.get_platforms()[0].get_devices(DEVICE_TYPES[options.device])[0]
    context = cl.Context([device])
    queue = cl.CommandQueue(context)
    errors, failures = {}, 0
    for function in (function for function in FUNCTIONS if function.name in names):
        for type_name, limit in function.limits.items():
            if options.digests:
                print(function.name, type_name, digest(queue, function, type_name, options.cases, options.options))
                continue
            worst = measure(queue, function, type_name, options.cases, options.options)
            errors[function.name, type_name] = worst.ulps
            failed = worst.ulps > limit or worst.ulps == UNLIMITED
            failures += failed
            verdict = f"FAILED: {worst.case}" if failed else ""
            print(f"{function.name:14}{type_name:7}{worst.ulps:8.2f} of {limit:<6g}{verdict}".rstrip())
    if options.write:
        caption = f"{device.name.strip()}, {options.cases:,} cases for each function and type."
        rewrite_page(options.device, caption, errors)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
