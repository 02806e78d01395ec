"""Programs of any length, in the forms that code generators write, each with its right result.

Kernel `k` takes `a`, which is `INPUT`, and writes `r` to `out` for each of `ITEMS` work-items.
"""

import random
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from job import Array

ITEMS = 64
INPUT = np.random.default_rng(1).integers(0, 1 << 32, 1 << 16, dtype=np.uint32)
X = INPUT[:ITEMS]
U = np.uint32


@dataclass
class Program:
    source: str
    expected: Array


def kernel(body: list[str], expected: Array, before: str = "") -> Program:
    head = "kernel void k(global const uint *a, global uint *out) {\nint i = get_global_id(0);\nuint x = a[i], r = x;"
    return Program("\n".join([before, head, *body, "out[i] = r;\n}\n"]), expected)


def window(k: int) -> Array:
    """What `a[i + k % 60000]` holds."""
    return INPUT[k % 60000 :][:ITEMS]


def sum_of_loads(n: int) -> Program:
    terms = [f"{2 * k + 3}u * a[i + {k % 60000}]" for k in range(n)]
    return kernel(["r = " + "\n + ".join(terms) + ";"], sum((U(2 * k + 3) * window(k) for k in range(n)), X * 0))


def sum_of_floats(n: int) -> Program:
    """Every partial sum is a small whole number, so no rounding happens."""
    terms = [f"{k % 5 - 2}.0f * (f{k % 3} - {k % 7}.0f)" for k in range(n)]
    total = sum((k % 5 - 2) * ((X >> k % 3 * 3 & 7).astype(np.int64) - k % 7) for k in range(n))
    body = ["float f0 = x & 7, f1 = x >> 3 & 7, f2 = x >> 6 & 7;", "r = (int)(" + "\n + ".join(terms) + ");"]
    return kernel(body, np.asarray(total).astype(U))


def chosen(n: int) -> Array:
    """The result of the forms that pick one of `n` cases by `x`."""
    case = X % n
    return INPUT[np.arange(ITEMS) + case % 60000] * (2 * case + 1)


def case(k: int) -> str:
    return f"a[i + {k % 60000}] * {2 * k + 1}u"


def else_if(n: int) -> Program:
    return kernel([f"x %= {n};", *(f"if (x == {k}) r = {case(k)}; else" for k in range(n)), "r = 0;"], chosen(n))


def conditionals(n: int) -> Program:
    return kernel([f"x %= {n}; r =", *(f"x == {k} ? {case(k)} :" for k in range(n)), "0;"], chosen(n))


def switch(n: int) -> Program:
    return kernel([f"switch (x % {n}) {{", *(f"case {k}: r = {case(k)}; break;" for k in range(n)), "}"], chosen(n))


def early_returns(n: int) -> Program:
    return kernel([f"x %= {n};", *(f"if (x == {k}) {{ out[i] = {case(k)}; return; }}" for k in range(n))], chosen(n))


def conjunction(n: int) -> Program:
    holds = np.all([window(k) % (2 * n) != 0 for k in range(n)], axis=0)
    return kernel(["r = " + "\n && ".join(f"a[i + {k % 60000}] % {2 * n}" for k in range(n)) + ";"], holds.astype(U))


def straight_line(n: int) -> Program:
    """Temporaries that are used far from where they are made, as computer algebra writes them."""
    rng, values, body = random.Random(1), [X], ["uint t0 = x;"]
    for k in range(1, n):
        far = rng.randrange(k)
        values.append((values[-1] ^ values[far] >> 3) * U(2 * k + 1))
        body.append(f"uint t{k} = (t{k - 1} ^ t{far} >> 3) * {2 * k + 1}u;")
    return kernel([*body, f"r = t{n - 1};"], values[-1])


def stores(n: int) -> Program:
    """Fills a private array, and reads it at an index that is known only when the kernel runs."""
    body = [f"uint v[{n}];", *(f"v[{k}] = {case(k)};" for k in range(n)), f"r = v[x % {n}];"]
    return kernel(body, chosen(n))


def mixed(r: Array, k: int) -> Array:
    return (r ^ r >> 7) * U(2 * k + 1)


def mix(k: int) -> str:
    return f"(r ^ r >> 7) * {2 * k + 1}u"


def ifs(n: int) -> Program:
    r = X
    for k in range(n):
        r = np.where(r >> k % 32 & 1, mixed(r, k) + window(k), r)
    return kernel([f"if (r >> {k % 32} & 1) r = {mix(k)} + a[i + {k % 60000}];" for k in range(n)], r)


def nested_ifs(n: int) -> Program:
    r, live = X, X == X
    for k in range(n):
        live = live & (r % (2 * n) != 0)
        r = np.where(live, mixed(r, k), r)
    return kernel([*(f"if (r % {2 * n}) {{ r = {mix(k)};" for k in range(n)), "}" * n], r)


def loops(n: int) -> Program:
    r = X
    for k in range(n):
        for trip in range(3):
            r = np.where(trip < X >> k % 30 & 3, mixed(r, k), r)
    return kernel([f"for (uint j = 0; j < (x >> {k % 30} & 3); j++) r = {mix(k)};" for k in range(n)], r)


def barriers(n: int) -> Program:
    r, body = X, [f"local uint tile[2][{ITEMS}];"]
    for k in range(n):
        r = r + np.roll(mixed(r, k), -k)
        row = f"tile[{k % 2}]"
        body.append(f"{row}[i] = {mix(k)}; barrier(CLK_LOCAL_MEM_FENCE); r += {row}[(i + {k}) % {ITEMS}];")
    return kernel(body, r)


def math_calls(n: int) -> Program:
    """An exponential of at most 1/8 rounds to 1."""
    return kernel([f"r += (uint)rint(exp((x & 1) / {k + 8}.0f));" for k in range(n)], X + U(n))


def functions(n: int) -> Program:
    r = X
    for k in range(n):
        r = mixed(r, k)
    before = "\n".join(f"uint f{k}(uint r) {{ return {mix(k)}; }}" for k in range(n))
    return kernel([f"r = f{k}(r);" for k in range(n)], r, before)


def call_chain(n: int) -> Program:
    r, before = X, ["uint f0(uint r) { return r; }"]
    for k in range(1, n):
        r = mixed(r, k)
        before.append(f"uint f{k}(uint r) {{ r = f{k - 1}(r); return {mix(k)}; }}")
    return kernel([f"r = f{n - 1}(r);"], r, "\n".join(before))


def table(n: int) -> Program:
    numbers = np.arange(n, dtype=U) * U(2654435761)
    return kernel([f"r = t[x % {n}];"], numbers[X % n], f"constant uint t[] = {{ {', '.join(map(str, numbers))} }};")


def declarations(n: int) -> Program:
    """Macros, enumerators, members and program-scope constants, all used."""
    before = [f"#define M{k}(s) s.m{k} = E{k} + c{k}\nconstant uint c{k} = {k};" for k in range(n)]
    before += ["enum {", *(f"E{k}," for k in range(n)), "};\nstruct S {", *(f"uint m{k};" for k in range(n)), "};"]
    body = ["struct S s;", *(f"M{k}(s);" for k in range(n)), f"r = ((uint *)&s)[x % {n}];"]
    return kernel(body, 2 * (X % n), "\n".join(before))


def library(n: int) -> Program:
    """So many copies of all the benchmark's kernels, under new names. Only one small kernel is launched."""
    text = "\n".join(path.read_text() for path in sorted((Path(__file__).parent / "kernels").glob("*.cl")))
    names = re.findall(
        r"^(?:#define |\w[\w ()_,]*? )(\w+)\(|^#define (\w+)|^(?:typedef.*)?} (\w+);", text, re.MULTILINE
    )
    pattern = re.compile(r"\b(" + "|".join("".join(name) for name in names) + r")\b")
    return kernel([], X, "\n".join(pattern.sub(rf"\1_{copy}", text) for copy in range(n)))


# Each form, and a length at which it is as large as generators make it.
FORMS: dict[str, tuple[Callable[[int], Program], int]] = {
    form.__name__: (form, length)
    for form, length in [
        (sum_of_loads, 20_000),
        (sum_of_floats, 20_000),
        (else_if, 2000),
        (conditionals, 2000),
        (switch, 2000),
        (early_returns, 2000),
        (conjunction, 2000),
        (straight_line, 20_000),
        (stores, 5000),
        (ifs, 2000),
        (nested_ifs, 1000),
        (loops, 1000),
        (barriers, 1000),
        (math_calls, 2000),
        (functions, 5000),
        (call_chain, 2000),
        (table, 500_000),
        (declarations, 10_000),
        (library, 200),
    ]
}
