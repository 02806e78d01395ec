#!/usr/bin/env python3
"""Writes the constants and polynomials of the math library, for float and for double. Needs mpmath."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from minimax import Curve, Real, rounded_minimax, sample
from mpmath import mp

LIBRARY = Path(__file__).resolve().parent.parent / "crates/ochre-builtins/library/math"
V = TypeVar("V")
mp.prec = 256


@dataclass(frozen=True)
class Format:
    name: str
    precision: int
    largest_exponent: int
    suffix: str

    def choose(self, for_float: V, for_double: V) -> V:
        return for_float if self.name == "float" else for_double

    def round(self, value: Real) -> Real:
        return mp.fadd(value, 0, prec=self.precision)

    def literal(self, value: Real) -> str:
        digits, exponent = float(self.round(value)).hex().split("p")
        return f"{digits.rstrip('0').rstrip('.')}p{exponent}{self.suffix}"


@dataclass(frozen=True)
class Approximation:
    """`weight` turns an error of the fit into the relative error of the left side of `formula`."""

    name: str
    formula: str
    function: Curve
    weight: Curve
    interval: tuple[Real, Real]
    terms: int
    denominator_terms: int = 1
    # The numerator's first coefficients, where they are given, and how many of those the formula spells out itself.
    fixed: Sequence[Real] = ()
    spelled_out: int = 0


def relative(
    name: str, formula: str, function: Curve, interval: tuple[Real, Real], terms: tuple[int, int], *fixed: Real
) -> Approximation:
    """A rational function with the least relative error."""
    return Approximation(name, formula, function, lambda x: 1 / function(x), interval, *terms, fixed)


def odd_tail(name: str, left: str, function: Curve, limit: Real, terms: int, slope: Real = 1) -> Approximation:
    """What an odd function adds to its linear term."""
    return Approximation(
        name,
        f"{left} + x^3 P(x^2)",
        lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - slope) / z,
        lambda z: z * mp.sqrt(z) / function(mp.sqrt(z)),
        (mp.zero, limit * limit),
        terms,
    )


def exponentials(f: Format) -> Iterator[Approximation]:
    half = mp.mpf(0.5001)
    reduced = half * mp.ln2
    yield Approximation(
        "EXP_TAIL",
        "e^x - 1 = x + x^2 P(x)",
        lambda x: (mp.expm1(x) - x) / x**2,
        lambda x: x**2 / mp.expm1(x),
        (-reduced, reduced),
        f.choose(5, 10),
    )

    def power_of(base: int) -> Approximation:
        return Approximation(
            f"EXP{base}_TAIL",
            f"{base}^x = 1 + x P(x)",
            lambda x: mp.powm1(base, x) / x,
            lambda x: x / base**x,
            (-half / mp.log(base, 2), half / mp.log(base, 2)),
            f.choose(6, 11),
        )

    yield power_of(2)
    yield power_of(10)
    yield odd_tail("SINH_TAIL", "sinh x = x", mp.sinh, reduced, f.choose(2, 5))
    yield Approximation(
        "COSH_TAIL",
        "cosh x = 1 + x^2 P(x^2)",
        lambda z: (mp.cosh(mp.sqrt(z)) - 1) / z,
        lambda z: z / mp.cosh(mp.sqrt(z)),
        (mp.zero, reduced**2),
        f.choose(3, 5),
    )


def logarithms(f: Format) -> Iterator[Approximation]:
    def direct(name: str, low: Real, terms: int) -> Approximation:
        return Approximation(
            name,
            "log(1 + x) = x + x^2 P(x)",
            lambda x: (mp.log1p(x) - x) / x**2,
            lambda x: x**2 / mp.log1p(x),
            (low - 1, 2 * low - 1),
            terms,
        )

    widest = (mp.sqrt(2) - 1) / (mp.sqrt(2) + 1)
    if f.name == "float":
        yield direct("LOG_TAIL", mp.sqrt(0.5), 8)
        yield direct("LOG1P_TAIL", mp.mpf(0.75), 9)
        yield odd_tail("ATANH_TAIL", "atanh x = x", mp.atanh, widest, 3)
    else:
        yield odd_tail("LOG_TAIL", "log((1 + x) / (1 - x)) = 2 x", lambda x: 2 * mp.atanh(x), 1 / mp.mpf(5), 7, 2)
        yield Approximation(
            "ATANH_TAIL",
            "atanh x = x + x^3 / 3 + x^5 P(x^2)",
            lambda z: (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1 - z / 3) / z**2,
            lambda z: z**2,
            (mp.zero, widest**2),
            7,
        )
    yield relative("INVERSE_CBRT", "1 / cbrt(1 + x) = P(x)", inverse_cbrt, (mp.sqrt(0.5) - 1, mp.sqrt(2) - 1), (6, 1))


def inverse_cbrt(x: Real) -> Real:
    return 1 / mp.cbrt(1 + x)


def trigonometry(f: Format) -> Iterator[Approximation]:
    slack = f.choose(1.004, 1.0003)  # The multiple of pi to take away is chosen with a rounded 1 / pi.
    yield odd_tail("SIN_TAIL", "sin x = x", mp.sin, slack * mp.pi / 2, f.choose(4, 8))
    yield odd_tail("SINPI_TAIL", "sin(pi x) = pi x", mp.sinpi, mp.mpf(0.5), f.choose(4, 8), mp.pi)
    tangent = relative(
        "TAN",
        "tan x = (x + x^3 P(x^2)) / Q(x^2)",
        lambda z: mp.tan(mp.sqrt(z)) / mp.sqrt(z),
        (mp.zero, (slack**2 * mp.pi / 4) ** 2),
        f.choose((3, 3), (4, 5)),
        mp.one,
    )
    yield replace(tangent, spelled_out=1)
    yield odd_tail("ASIN_TAIL", "asin x = x", mp.asin, mp.mpf(0.5), f.choose(5, 12))
    yield odd_tail("ATAN_TAIL", "atan x = x", mp.atan, mp.one, f.choose(8, 19))


def special(f: Format) -> Iterator[Approximation]:
    yield relative(
        "ERFC",
        "erfc x = e^(-x^2) 2^64 P(x) / Q(x)",
        lambda x: mp.ldexp(mp.erfc(x) * mp.exp(x * x), -64),
        (mp.zero, mp.mpf(f.choose(10.125, 27.25))),
        f.choose((5, 6), (10, 11)),
        mp.ldexp(1, -64),
    )
    if f.name == "float":
        yield relative(
            "ERF", "erf x = x P(x^2) / Q(x^2)", lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z), (mp.zero, mp.mpf(15)), (6, 6)
        )
    else:
        yield odd_tail("ERF_TAIL", "erf x = 2 x / sqrt(pi)", mp.erf, mp.one, 11, 2 / mp.sqrt(mp.pi))

    def stirling_ratio(x: Real) -> Real:
        return mp.gamma(1 + x) * mp.exp(x) / (1 + x) ** (x + 0.5)

    yield Approximation(
        "GAMMA",
        "gamma(1 + x) = (1 + x)^(x + 1/2) e^-x (1 + x P(x) / Q(x))",
        lambda x: (stirling_ratio(x) - 1) / x,
        lambda x: x / stirling_ratio(x),
        (mp.zero, mp.mpf(f.choose(50, 200))),
        *f.choose((3, 4), (8, 9)),
    )
    yield relative(
        "LGAMMA",
        "log gamma(1 + x) = x (x - 1) P(x) / Q(x)",
        lambda x: mp.loggamma(1 + x) / (x * (x - 1)),
        (mp.zero, mp.mpf(7)),
        f.choose((5, 5), (9, 10)),
    )
    yield Approximation(
        "STIRLING_TAIL",
        "log gamma(1 / x) = (1 / x - 1/2) log(1 / x) - 1 / x + log(2 pi) / 2 + x P(x^2)",
        lambda z: (mp.loggamma(y := 1 / mp.sqrt(z)) - (y - 0.5) * mp.log(y) + y - mp.log(2 * mp.pi) / 2) * y,
        lambda z: mp.sqrt(z) / mp.loggamma(1 / mp.sqrt(z)),
        (mp.zero, 1 / mp.mpf(64)),
        f.choose(2, 5),
    )


def constants(f: Format) -> Iterator[str]:
    yield "// Rounded to nearest."
    for name, value in {
        "PI": mp.pi,
        "INVERSE_PI": 1 / mp.pi,
        "DEGREES_PER_RADIAN": 180 / mp.pi,
        "RADIANS_PER_DEGREE": mp.pi / 180,
        "LN2": mp.ln2,
        "LOG2_E": 1 / mp.ln2,
        "LOG2_10": mp.ln10 / mp.ln2,
        "LOG10_2": mp.ln2 / mp.ln10,
        "SQRT_HALF": mp.sqrt(0.5),
        "CBRT_2": mp.cbrt(2),
        "CBRT_HALF": mp.cbrt(0.5),
        "TWO_OVER_SQRT_PI": 2 / mp.sqrt(mp.pi),
        "STIRLING_CONSTANT": (mp.log(2 * mp.pi) - 1) / 2,
    }.items():
        yield f"#define {name} {f.literal(value)}"
    yield "\n// In parts that add up to the constant. All are positive, so products keep infinities and signs of zero."
    for name, value, parts in [
        ("PI", mp.pi, ["HI", "LO", "LOWEST"]),
        ("INVERSE_PI", 1 / mp.pi, ["HI", "LO"]),
        ("LN2", mp.ln2, ["HI", "LO"]),
        ("LOG2_E", 1 / mp.ln2, ["HI", "LO"]),
        ("LOG10_2", mp.ln2 / mp.ln10, ["HI", "LO"]),
        ("LOG10_E", 1 / mp.ln10, ["HI", "LO"]),
        ("THIRD", 1 / mp.mpf(3), ["HI", "LO"]),
    ]:
        for part in parts:
            leading = mp.fadd(value, 0, prec=f.precision, rounding="d") if part != parts[-1] else value
            yield f"#define {name}_{part} {f.literal(leading)}"
            value -= leading
    yield "\n// As LN2_HI and LN2_LO, but the first has room to be multiplied by an exponent exactly."
    short = mp.fadd(mp.ln2, 0, prec=f.precision - f.choose(8, 11), rounding="d")
    yield f"#define LN2_SHORT {f.literal(short)}"
    yield f"#define LN2_REST {f.literal(mp.ln2 - short)}"


def digits_of_two_over_pi(f: Format) -> Iterator[str]:
    width = f.precision - 1
    count = f.largest_exponent // width + 5
    with mp.workprec(width * (count + 2)):
        digits = [int(mp.ldexp(2 / mp.pi, width * i)) % 2**width for i in range(count)]
    yield f"\n// The digits of 2 / pi in base 2^{width}, starting with the one before the point."
    yield f"static constant {f.name} TWO_OVER_PI_DIGITS[] = {{"
    yield from rows([f"0x{digit:0{-(-width // 4)}x}p0{f.suffix}," for digit in digits], f.choose(6, 5))
    yield "};"


def rows(items: Sequence[str], length: int) -> list[str]:
    return ["    " + " ".join(items[i : i + length]) for i in range(0, len(items), length)]


def polynomial(f: Format, name: str, coefficients: Sequence[Real]) -> str:
    lines = [f"#define {name}(x) POLYNOMIAL_{len(coefficients)}(x,"]
    lines += rows([f"{f.literal(c)}," for c in coefficients], f.choose(6, 4))
    return " \\\n".join(lines).removesuffix(",") + ")"


def definition(f: Format, a: Approximation) -> Iterator[str]:
    grid = sample(a.function, a.weight, *a.interval)
    fit = rounded_minimax(grid, a.terms, a.denominator_terms, a.fixed, f.round)
    low, high = (f"{float(end):.4g}" for end in a.interval)
    yield f"\n// {a.formula}"
    yield f"// Relative error 2^{float(mp.log(fit.worst_error(grid), 2)):.1f} where P's argument is in [{low}, {high}]."
    if a.denominator_terms == 1:
        yield polynomial(f, a.name, fit.numerator)
    else:
        yield polynomial(f, f"{a.name}_P", fit.numerator[a.spelled_out :])
        yield polynomial(f, f"{a.name}_Q", fit.denominator)


def header(f: Format) -> Iterator[str]:
    yield f"// Constants and polynomials (lowest power first) for {f.name}. Written by tools/coefficients.py.\n"
    yield from constants(f)
    yield from digits_of_two_over_pi(f)
    for family in (exponentials, logarithms, trigonometry, special):
        for approximation in family(f):
            yield from definition(f, approximation)


def main() -> None:
    for f in (Format("float", 24, 128, "f"), Format("double", 53, 1024, "")):
        (LIBRARY / f"{f.name}_coefficients.h").write_text("\n".join(header(f)) + "\n")


if __name__ == "__main__":
    main()
