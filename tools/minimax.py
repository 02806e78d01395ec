"""Weighted minimax fits by polynomials and rational functions: Remez's exchange over a fixed grid."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, TypeAlias

from mpmath import mp

Real: TypeAlias = Any  # An `mp.mpf`: mpmath has no type stubs.
Curve: TypeAlias = Callable[[Real], Real]

GRID_POINTS = 360
MOST_EXCHANGES = 25


@dataclass(frozen=True)
class Point:
    x: Real
    value: Real
    weight: Real


@dataclass(frozen=True)
class Fit:
    """Coefficients, lowest power first. The denominator starts with 1, and is only that for a polynomial."""

    numerator: Sequence[Real]
    denominator: Sequence[Real]

    def errors(self, grid: Sequence[Point]) -> list[Real]:
        return [(horner(self.numerator, p.x) / horner(self.denominator, p.x) - p.value) * p.weight for p in grid]

    def worst_error(self, grid: Sequence[Point]) -> Real:
        return max(map(abs, self.errors(grid)))


def horner(coefficients: Sequence[Real], x: Real) -> Real:
    return mp.polyval(coefficients[::-1], x)


def sample(function: Curve, weight: Curve, low: Real, high: Real) -> list[Point]:
    """Chebyshev points, which leave out both ends. On a long interval they are spread over the logarithm."""
    spread = [(1 - mp.cospi((i + mp.mpf(0.5)) / GRID_POINTS)) / 2 for i in range(GRID_POINTS)]
    length = high - low
    xs = [low + (mp.expm1(t * mp.log1p(length)) if length > 4 else t * length) for t in spread]
    return [Point(x, function(x), abs(weight(x))) for x in xs]


def level(reference: Sequence[Point], fixed: Sequence[Real], terms: int, denominator_terms: int) -> Fit:
    """The fit whose errors on the reference are equal in size and alternate in sign."""
    denominator = [mp.one]
    # The error multiplies the unknown denominator, so each round solves with the denominator of the round before.
    for _ in range(1 if denominator_terms == 1 else 4):
        rows = [
            [p.x**k for k in range(len(fixed), terms)]
            + [-p.value * p.x**k for k in range(1, denominator_terms)]
            + [(-1) ** i * mp.sign(p.x) ** len(fixed) * horner(denominator, p.x) / p.weight]
            for i, p in enumerate(reference)
        ]
        *solution, _ = mp.lu_solve(mp.matrix(rows), [p.value - horner(fixed, p.x) for p in reference])
        free = terms - len(fixed)
        denominator = [mp.one, *solution[free:]]
    return Fit([*fixed, *solution[:free]], denominator)


def peaks(errors: Sequence[Real], count: int) -> list[int]:
    """The places of at most `count` large errors that alternate in sign."""
    runs = groupby(range(len(errors)), key=lambda i: errors[i] > 0)
    places = [max(run, key=lambda i: abs(errors[i])) for _, run in runs]
    while len(places) > count:
        places.pop(0 if abs(errors[places[0]]) < abs(errors[places[-1]]) else -1)
    return places


def minimax(grid: Sequence[Point], terms: int, denominator_terms: int = 1, fixed: Sequence[Real] = ()) -> Fit:
    """The fit with the least weighted error, among those whose numerator starts with `fixed`."""
    count = terms - len(fixed) + denominator_terms
    places = [round((i + 0.7) / (count + 0.2) * (len(grid) - 1)) for i in range(count)]
    tried = []
    for _ in range(MOST_EXCHANGES):
        fit = level([grid[i] for i in places], fixed, terms, denominator_terms)
        # Every free term has the factor x^len(fixed), whose change of sign is not an alternation.
        errors = [error * mp.sign(p.x) ** len(fixed) for error, p in zip(fit.errors(grid), grid, strict=True)]
        tried.append((max(map(abs, errors)), fit))
        previous, places = places, peaks(errors, count)
        if places == previous or len(places) < count:
            break
    return min(tried, key=lambda attempt: attempt[0])[1]


def rounded_minimax(
    grid: Sequence[Point], terms: int, denominator_terms: int, fixed: Sequence[Real], round_to_format: Curve
) -> Fit:
    """As `minimax`, with coefficients that a format can hold. Higher terms make up for the rounding of lower ones."""
    candidates = []
    for _ in range(min(4, terms - len(fixed)) if denominator_terms == 1 else 1):
        exact = minimax(grid, terms, denominator_terms, fixed)
        fit = Fit([*map(round_to_format, exact.numerator)], [*map(round_to_format, exact.denominator)])
        candidates.append(fit)
        fixed = fit.numerator[: len(fixed) + 1]
    return min(candidates, key=lambda fit: fit.worst_error(grid))
