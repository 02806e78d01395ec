"""The launches of `before` and of `after`, for each file in kernels/."""

import math

import numpy as np
from job import Array, Job, f32, f64, i32, poison
from numpy.random import Generator

Pair = tuple[Job, Job]


def each(inputs: list[object], want: Array, group: int | None = None, tolerance: float = 1e-5) -> Job:
    """A work-item for each wanted value."""
    return Job([*inputs, poison(len(want), f32)], (len(want),), (group,) if group else None, want, tolerance=tolerance)


def atomics(scale: int, rng: Generator) -> Pair:
    data = rng.integers(0, 1 << 30, scale << 19, i32)
    want = np.array([data[data % 16 == rest].max() for rest in range(16)])
    job = Job([data, np.zeros(16, i32)], data.shape, (256,), want)
    return job, job


def barrier(scale: int, rng: Generator) -> Pair:
    data = rng.random((32, scale * 4160), f32)
    job = each([data], np.arange(32) @ data, 64)
    return job, job


def columns(scale: int, rng: Generator) -> Pair:
    m, x = rng.random((scale * 2000, 1000), f32), rng.random(1000, f32)
    return each([i32(1000), m, x], m @ x, tolerance=1e-4), each([i32(1000), m.T.copy(), x], m @ x, tolerance=1e-4)


def few_items(scale: int, rng: Generator) -> Pair:
    data = rng.random(scale << 16, f32)
    want = np.full(len(data), 2 - math.sqrt(3.6))
    return Job([i32(len(data) // 2), data, poison(len(data), f32)], (2,), (1,), want, tolerance=1e-5), each(
        [data], want
    )


def fields(scale: int, rng: Generator) -> Pair:
    records = rng.random((scale << 20, 8), f32)
    speed, mass = records[:, 3].copy(), records[:, 7].copy()
    return each([records], mass * speed**2), each([speed, mass], mass * speed**2)


def indices(scale: int, rng: Generator) -> Pair:
    table = rng.random(scale << 22, f32)
    index = rng.integers(0, len(table), scale << 20, i32)
    return each([index, table], table[index]), each([np.sort(index), table], table[np.sort(index)])


def literals(scale: int, rng: Generator) -> Pair:
    x = rng.random(scale << 18, f32)
    job = each([x], np.exp(-0.5 * x * x) / np.sqrt(2 + x))
    return job, job


def local_size(scale: int, rng: Generator) -> Pair:
    x = want = rng.random(scale * 320 * 400, f32)
    for _ in range(16):
        want = np.sqrt(0.5 * want + 1)
    return each([x], want, 20), each([x], want, 64)


def private_array(scale: int, rng: Generator) -> Pair:
    x = rng.random(scale << 16, f32) / 2
    want = 8 * x.astype(f64) ** 32 + 28 * (1 - x.astype(f64) ** 32) / (1 - x)
    return each([np.array([8], i32), x], want), each([x], want)


def sides(scale: int, rng: Generator) -> Pair:
    def job(x: Array) -> Job:
        high = np.tanh(x) * np.arctan(x) + np.vectorize(math.erf)(x)
        return each([x], np.where(x < 0.5, (x + 1) ** x * np.log(x + 2), high))

    x = rng.random(scale << 18, f32)
    return job(x), job(np.sort(x))


def tree(scale: int, rng: Generator) -> Pair:
    data = rng.random((scale << 11, 256), f32)
    job = Job([data, poison(len(data), f32)], (data.size,), (256,), data.sum(1), tolerance=1e-5)
    return job, job


def trips(scale: int, rng: Generator) -> Pair:
    def job(counts: Array) -> Job:
        return each([counts], 2 * np.cos(np.pi / 2.0 ** (counts + 1)))

    counts = np.where(rng.random(scale << 16) < 0.1, 200, 5).astype(i32)
    return job(counts), job(np.sort(counts))


def wrap(scale: int, rng: Generator) -> Pair:
    ring = rng.random(scale * 100_000, f32)
    want = np.sum([np.roll(ring, -5 * k) for k in range(16)], 0)
    return each([np.array([len(ring)], i32), ring], want), each([np.tile(ring, 2)], want)
