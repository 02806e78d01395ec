"""Each math built-in with the error that the specification allows and a reference in C's `long double`."""

import ctypes
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray
Reference: TypeAlias = Callable[..., Array]

TYPES: dict[str, type[np.floating]] = {"half": np.float16, "float": np.float32, "double": np.float64}
PI = 4 * np.arctan(np.longdouble(1))
ROUNDED = 0.5
UNLIMITED = float("inf")


@dataclass(frozen=True)
class Function:
    """`call` is an OpenCL C expression of `arguments`: x, y and z have the type T, and n is an int.

    It may use a T called t and an int called i for second results.
    """

    name: str
    arguments: str
    call: str
    limits: dict[str, float]
    reference: Reference
    # Which cases the limit covers, given the arguments and the exact result.
    domain: Callable[..., Array] | None = None


class LongDouble(ctypes.c_longdouble):
    """ctypes turns its own class into a Python float, which drops the further bits; it leaves a subclass alone."""


def from_c_library(name: str) -> Reference:
    function = getattr(ctypes.CDLL("libm.so.6"), f"{name}l")
    function.restype = LongDouble

    def reference(*arguments: Array) -> Array:
        rows = zip(*(argument.astype(np.float64).tolist() for argument in arguments), strict=True)
        return np.frombuffer(b"".join(bytes(function(*map(LongDouble, row))) for row in rows), np.longdouble)

    return reference


def modulo_two(x: Array) -> Array:
    return x - 2 * np.rint(x / 2)


def sinpi(x: Array) -> Array:
    r = modulo_two(x)
    magnitude = np.sin(PI * np.minimum(abs(r), 1 - abs(r)))
    return np.copysign(magnitude, np.where(magnitude == 0, x, r))


def cospi(x: Array) -> Array:
    return np.sin(PI * (0.5 - abs(modulo_two(x))))


def powr(x: Array, y: Array) -> Array:
    return np.where(np.isnan(y * np.log(x)), np.nan, abs(x) ** y)


def rootn(x: Array, n: Array) -> Array:
    root = abs(x) ** (1 / n)
    return np.where(n % 2 == 1, np.copysign(root, x), np.where((n == 0) | (x < 0), np.nan, root))


def fract(x: Array) -> Array:
    return np.where(np.isinf(x) | (x == 0), np.copysign(0, x), x - np.floor(x))


def exponent(x: Array) -> Array:
    return np.where(np.isfinite(x), np.frexp(x)[1], 0)


def quotient_bits(x: Array, y: Array) -> Array:
    low = np.rint(np.fmod(abs(x), 128 * abs(y)) / abs(y)) % 128
    return np.nan_to_num(np.where(np.signbit(x) == np.signbit(y), low, -low)) + 0


def gamma_sign(x: Array) -> Array:
    return np.where(x > 0, 1, np.nan_to_num(np.sign(sinpi(x))) + 0)


def by_magnitude(before: np.ufunc, tie: np.ufunc) -> Reference:
    return lambda x, y: np.where(
        before(abs(x), abs(y)), x, np.where(before(abs(y), abs(x)), y, tie(quiet(x), quiet(y)))
    )


def quiet(x: Array) -> Array:
    return np.where(np.isnan(x), np.nan, x)


def length(*components: Array) -> Array:
    return np.sqrt(sum(c * c for c in components))


def normalize(*components: Array) -> Array:
    infinite = np.any(np.isinf(components), axis=0)
    direction = [np.where(np.isinf(c), np.copysign(1, c), np.where(infinite, 0 * c, c)) for c in components]
    size = length(*direction)
    return direction[0] / np.where(size == 0, 1, size)


def not_two_zeros(x: Array, y: Array, _: Array) -> Array:
    return (x != 0) | (y != 0)


def no_denormals(*values: Array) -> Array:
    return np.all([(v == 0) | ~(abs(v) < 2.0**-126 * 1.001) for v in values], axis=0)


def function(
    name: str,
    arguments: str,
    limits: tuple[float, float] | tuple[float, float, float],
    reference: Reference,
    call: str = "",
    domain: Callable[..., Array] | None = None,
) -> Function:
    """`limits` are for half, float and double; the last is left out where it is the same as for float."""
    by_type = {"half": limits[0], "float": limits[1], "double": limits[-1]}
    return Function(name, arguments, call or f"{name}({', '.join(arguments)})", by_type, reference, domain)


def half_accuracy(name: str, arguments: str, reference: Reference, domain: Callable[..., Array]) -> Function:
    return Function(name, arguments, f"{name}({', '.join(arguments)})", {"float": 8192}, reference, domain)


FUNCTIONS = [
    function("acos", "x", (2, 4), np.arccos),
    function("acosh", "x", (2, 4), np.arccosh),
    function("acospi", "x", (2, 5), lambda x: np.arccos(x) / PI),
    function("asin", "x", (2, 4), np.arcsin),
    function("asinh", "x", (2, 4), np.arcsinh),
    function("asinpi", "x", (2, 5), lambda x: np.arcsin(x) / PI),
    function("atan", "x", (2, 5), np.arctan),
    function("atan2", "xy", (2, 6), np.arctan2),
    function("atan2pi", "xy", (2, 6), lambda x, y: np.arctan2(x, y) / PI),
    function("atanh", "x", (2, 5), np.arctanh),
    function("atanpi", "x", (2, 5), lambda x: np.arctan(x) / PI),
    function("cbrt", "x", (2, 2), np.cbrt),
    function("cos", "x", (2, 4), np.cos),
    function("cosh", "x", (2, 4), np.cosh),
    function("cospi", "x", (2, 4), cospi),
    function("degrees", "x", (2, 2), lambda x: x * 180 / PI),
    function("erf", "x", (4, 16), from_c_library("erf")),
    function("erfc", "x", (4, 16), from_c_library("erfc")),
    function("exp", "x", (2, 3), np.exp),
    function("exp2", "x", (2, 3), np.exp2),
    function("exp10", "x", (2, 3), lambda x: 10**x),
    function("expm1", "x", (2, 3), np.expm1),
    function("hypot", "xy", (2, 4), np.hypot),
    function("lgamma", "x", (UNLIMITED, UNLIMITED), from_c_library("lgamma"), domain=lambda x, _: ~(x < 0)),
    function("log", "x", (2, 3), np.log),
    function("log2", "x", (2, 3), np.log2),
    function("log10", "x", (2, 3), np.log10),
    function("log1p", "x", (2, 2), np.log1p),
    function("pow", "xy", (4, 16), np.power),
    function("pown", "xn", (4, 16), np.power),
    function("powr", "xy", (4, 16), powr),
    function("radians", "x", (2, 2), lambda x: x * PI / 180),
    function("rootn", "xn", (4, 16), rootn),
    function("rsqrt", "x", (1, 2), lambda x: 1 / np.sqrt(x)),
    function("sin", "x", (2, 4), np.sin),
    function("sincos", "x", (2, 4), np.sin, "sincos(x, &t)"),
    function("sincos.cos", "x", (2, 4), np.cos, "(sincos(x, &t), t)"),
    function("sinh", "x", (2, 4), np.sinh),
    function("sinpi", "x", (2, 4), sinpi),
    function("sqrt", "x", (1.5, 3, ROUNDED), np.sqrt),
    function("tan", "x", (2.5, 5), np.tan),
    function("tanh", "x", (2, 5), np.tanh),
    function("tanpi", "x", (2, 6), lambda x: sinpi(x) / cospi(x)),
    function("tgamma", "x", (4, 16), from_c_library("tgamma")),
    function("trunc", "x", (0, 0), np.trunc),
    function("ceil", "x", (0, 0), np.ceil),
    function("floor", "x", (0, 0), np.floor),
    function("rint", "x", (0, 0), np.rint),
    function("round", "x", (0, 0), lambda x: np.trunc(x + np.copysign(0.5, x))),
    function("copysign", "xy", (0, 0), np.copysign),
    function("fabs", "x", (0, 0), np.fabs),
    function("fmax", "xy", (0, 0), lambda x, y: np.fmax(quiet(x), quiet(y)), domain=not_two_zeros),
    function("fmin", "xy", (0, 0), lambda x, y: np.fmin(quiet(x), quiet(y)), domain=not_two_zeros),
    function("maxmag", "xy", (0, 0), by_magnitude(np.greater, np.fmax), domain=not_two_zeros),
    function("minmag", "xy", (0, 0), by_magnitude(np.less, np.fmin), domain=not_two_zeros),
    function("fmod", "xy", (0, 0), np.fmod),
    function("remainder", "xy", (0, 0), from_c_library("remainder")),
    function("remquo.quo", "xy", (0, 0), quotient_bits, "(remquo(x, y, &i), i)"),
    function("frexp", "x", (0, 0), lambda x: np.frexp(x)[0], "frexp(x, &i)"),
    function("frexp.exp", "x", (0, 0), exponent, "(frexp(x, &i), i)"),
    function("ilogb", "x", (0, 0), lambda x: exponent(x) - 1, domain=lambda x, _: np.isfinite(x) & (x != 0)),
    function("logb", "x", (0, 0), from_c_library("logb")),
    function("lgamma_r.sign", "x", (0, 0), gamma_sign, "(lgamma_r(x, &i), i)"),
    function("modf", "x", (0, 0), lambda x: np.modf(x)[0], "modf(x, &t)"),
    function("modf.iptr", "x", (0, 0), np.trunc, "(modf(x, &t), t)"),
    function("fract.iptr", "x", (0, 0), np.floor, "(fract(x, &t), t)"),
    function("sign", "x", (0, 0), lambda x: np.where(x == 0, x, np.nan_to_num(np.sign(x)))),
    function("step", "xy", (0, 0), lambda x, y: np.where(y < x, 0, 1)),
    function("fdim", "xy", (ROUNDED, ROUNDED), lambda x, y: np.where(x <= y, 0, x - y)),
    function("fma", "xyz", (ROUNDED, ROUNDED), from_c_library("fma")),
    function("fract", "x", (ROUNDED, ROUNDED), fract, "fract(x, &t)", lambda x, _: ~((x < 0) & (x > -(2**-11)))),
    function("ldexp", "xn", (ROUNDED, ROUNDED), lambda x, n: np.ldexp(x, n.astype(np.int32))),
    function("divide", "xy", (1, 2.5, ROUNDED), np.divide, "x / y"),
    function("length", "xyz", (1.75, 4.25, 8.5), length, "length((T3)(x, y, z))"),
    function("distance", "xyz", (4, 6.5, 9.5), lambda x, y, z: length(x - z, y), "distance((T2)(x, y), (T2)(z, 0))"),
    function("normalize", "xyz", (4, 5, 7.5), normalize, "normalize((T3)(x, y, z)).x"),
    half_accuracy("half_cos", "x", np.cos, no_denormals),
    half_accuracy("half_sin", "x", np.sin, no_denormals),
    half_accuracy("half_tan", "x", np.tan, no_denormals),
    half_accuracy("half_divide", "xy", np.divide, no_denormals),
    half_accuracy("half_recip", "x", np.reciprocal, no_denormals),
    half_accuracy("half_exp", "x", np.exp, no_denormals),
    half_accuracy("half_exp2", "x", np.exp2, no_denormals),
    half_accuracy("half_exp10", "x", lambda x: 10**x, no_denormals),
    half_accuracy("half_log", "x", np.log, no_denormals),
    half_accuracy("half_log2", "x", np.log2, no_denormals),
    half_accuracy("half_log10", "x", np.log10, no_denormals),
    half_accuracy("half_powr", "xy", powr, no_denormals),
    half_accuracy("half_rsqrt", "x", lambda x: 1 / np.sqrt(x), no_denormals),
    half_accuracy("half_sqrt", "x", np.sqrt, no_denormals),
]
