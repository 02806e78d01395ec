"""What a workload hands to the yardstick."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
f32, f64, i32, u32, u64, u8 = np.float32, np.float64, np.int32, np.uint32, np.uint64, np.uint8


@dataclass
class Job:
    """One launch. Arrays among `arguments` become buffers; the last array is the output."""

    arguments: list[Any]
    grid: tuple[int, ...]
    group: tuple[int, ...] | None
    want: Array
    pick: Callable[[Array], Array] = lambda out: out  # the part of the output that `want` describes
    tolerance: float = 0.0  # relative to the root mean square of `want`
    outliers: float = 0.0  # share of values that rounding may send down another branch

    def error(self, out: Array) -> str | None:
        got, want = self.pick(out).ravel(), self.want.ravel()
        if self.tolerance:
            scale = np.sqrt(np.mean(np.square(want, dtype=f64))) + np.abs(want)
            wrong = ~(np.abs(got.astype(f64) - want) <= self.tolerance * scale)
        else:
            wrong = got != want
        if wrong.mean() <= self.outliers:
            return None
        at = int(np.argmax(wrong))
        return f"{wrong.sum()} of {wrong.size} values wrong, such as {got[at]} for {want[at]}"


def poison(shape: int | tuple[int, ...], dtype: DTypeLike) -> Array:
    """An output that shows which elements the kernel did not write."""
    return np.full(shape, np.nan if np.issubdtype(dtype, np.floating) else 0x5A, dtype)


def sample(rng: np.random.Generator, n: int, count: int = 2048) -> Array:
    """Indices to check where a full reference would be slow; both ends are always among them."""
    return np.unique(np.concatenate([[0, n - 1], rng.integers(0, n, count)]))
