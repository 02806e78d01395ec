"""Inputs and expected results for each file in kernels/. `scale` multiplies the work."""

import hashlib
import math

import numpy as np
from job import Array, Job, f32, f64, i32, poison, sample, u8, u32, u64
from numpy.random import Generator
from opencl import Local


def side(base: int, scale: int, dims: int) -> int:
    """The edge, a multiple of 32, of a square or cube with `scale` times the volume."""
    return round(base * scale ** (1 / dims) / 32) * 32


def vec_add(scale: int, rng: Generator) -> Job:
    n = scale << 23
    a, b = rng.random(n, f32), rng.random(n, f32)
    return Job([a, b, poison(n, f32)], (n,), None, a + b)


def axpy_stride(scale: int, rng: Generator) -> Job:
    n = scale * 4_000_037
    x, y = rng.random(n, f32), rng.random(n, f32)
    return Job([i32(n), f32(1.5), x, y, poison(n, f32)], (scale << 14,), (256,), 1.5 * x + y, tolerance=1e-6)


def gemm_naive(scale: int, rng: Generator) -> Job:
    n = side(640, scale**2, 3)
    a, b, rows = rng.standard_normal((n, n), f32), rng.standard_normal((n, n), f32), sample(rng, n, 128)
    return Job([i32(n), a, b, poison((n, n), f32)], (n, n), (16, 16), a[rows] @ b, lambda c: c[rows], 1e-4)


gemm_tiled = gemm_naive


def gemv_rows(scale: int, rng: Generator) -> Job:
    rows, cols = scale * 4096, 1000
    m, v = rng.random((rows, cols), f32), rng.random(cols, f32)
    return Job([i32(cols), m, v, poison(rows, f32)], (rows,), (64,), m @ v, tolerance=1e-4)


def reduce_tree(scale: int, rng: Generator) -> Job:
    data = rng.random((scale << 14, 256), f32)
    return Job([data, Local(1024), poison(len(data), f32)], (data.size,), (256,), data.sum(1), tolerance=1e-5)


def scan_group(scale: int, rng: Generator) -> Job:
    data = rng.integers(-99, 99, (scale << 13, 256), i32)
    return Job([data, Local(1024), poison(data.shape, i32)], (data.size,), (256,), data.cumsum(1))


def nbody(scale: int, rng: Generator) -> Job:
    n = 4096 * scale
    body, some = rng.random((n, 4), f32), sample(rng, n, 64)
    d = body[None, :, :3].astype(f64) - body[some, None, :3]
    want = (d * (body[:, 3] * ((d * d).sum(2) + 0.01) ** -1.5)[..., None]).sum(1)
    return Job([i32(n), body, Local(2048), poison((n, 4), f32)], (n,), (128,), want, lambda o: o[some, :3], 1e-3)


def mandelbrot(scale: int, rng: Generator) -> Job:
    n = side(1024, scale, 2)
    step, some = f32(2.5 / n), sample(rng, n * n)
    c = (-2 + some % n * float(step)) + 1j * (-1.25 + some // n * float(step))
    z, count = np.zeros_like(c), np.zeros(len(c), i32)
    for _ in range(256):
        live = abs(z) <= 2
        z[live] = z[live] ** 2 + c[live]
        count += live
    return Job([step, i32(256), poison(n * n, i32)], (n, n), (16, 16), count, lambda o: o[some], outliers=0.01)


def black_scholes(scale: int, rng: Generator) -> Job:
    n = scale << 21
    spot, strike, years = (rng.random(n, f32) * span + low for low, span in ((5, 25), (1, 99), (0.25, 9)))
    some = sample(rng, n)
    s, k, t = (v[some].astype(f64) for v in (spot, strike, years))
    cdf = np.vectorize(lambda x: 0.5 * math.erfc(-x / math.sqrt(2)))
    d1 = (np.log(s / k) + 0.065 * t) / (0.3 * np.sqrt(t))
    want = s * cdf(d1) - k * np.exp(-0.02 * t) * cdf(d1 - 0.3 * np.sqrt(t))
    return Job([f32(0.02), f32(0.3), spot, strike, years, poison(n, f32)], (n,), None, want, lambda o: o[some], 1e-5)


def heat3d(scale: int, rng: Generator) -> Job:
    n = side(160, scale, 3)
    u = rng.random((n, n, n), f32)
    want, m, lo, hi = u.copy(), slice(1, -1), slice(0, -2), slice(2, None)
    around = u[m, m, lo] + u[m, m, hi] + u[m, lo, m] + u[m, hi, m] + u[lo, m, m] + u[hi, m, m]
    want[m, m, m] = 0.4 * u[m, m, m] + 0.1 * around
    return Job([i32(n)] * 3 + [u, poison(u.shape, f32)], (n, n, n), (32, 4, 2), want, tolerance=1e-5)


def blur_rgba(scale: int, rng: Generator) -> Job:
    n = side(1024, scale, 2)
    image, weight = rng.integers(0, 256, (n, n, 4), u8), (rng.integers(0, 6, (5, 5)) / 64).astype(f32)
    rows, cols = sample(rng, n, 32), np.arange(n)
    near_rows, near_cols = ([np.clip(at + step, 0, n - 1) for step in range(-2, 3)] for at in (rows, cols))
    taps = (weight[j, i] * image[near_rows[j]][:, near_cols[i]] for j, i in np.ndindex(5, 5))
    want = np.clip(np.rint(sum(taps)), 0, 255)
    return Job([i32(n), i32(n), weight, image, poison(image.shape, u8)], (n, n), (16, 16), want, lambda o: o[rows])


def transpose(scale: int, rng: Generator) -> Job:
    w, h = side(2400, scale, 2), side(1600, scale, 2)
    m = rng.random((h, w), f32)
    return Job([i32(w), i32(h), m, poison((w, h), f32)], (w, h), (16, 16), m.T.copy())


def histogram(scale: int, rng: Generator) -> Job:
    data = rng.integers(0, 256, scale << 23, u8)
    return Job([i32(64), data, np.zeros(256, u32)], (data.size // 64,), (256,), np.bincount(data, minlength=256))


def spmv_csr(scale: int, rng: Generator) -> Job:
    rows = scale * 200_003
    first = np.concatenate([[0], rng.integers(1, 32, rows).cumsum()]).astype(i32)
    column = (np.repeat(np.arange(rows, dtype=i32), np.diff(first)) + rng.integers(0, 4000, first[-1], i32)) % i32(rows)
    value, x = rng.random(first[-1], f32), rng.random(rows, f32)
    want = np.add.reduceat(value * x[column], first[:-1])
    return Job(
        [i32(rows), first, column, value, x, poison(rows, f32)], (-(-rows // 128) * 128,), (128,), want, tolerance=1e-5
    )


def sha1_nonce(scale: int, rng: Generator) -> Job:
    n, base = scale << 20, int(rng.integers(1 << 30))
    some = sample(rng, n)
    want = np.array([int(hashlib.sha1((base + int(i)).to_bytes(4, "big")).hexdigest()[:8], 16) for i in some])
    return Job([u32(base), poison(n, u32)], (n,), (64,), want, lambda o: o[some])


def kmeans(scale: int, rng: Generator) -> Job:
    n, dims, centres = scale << 17, 12, 40
    point, centre, some = rng.random((n, dims), f32), rng.random((centres, dims), f32), sample(rng, n)
    want = ((point[some, None].astype(f64) - centre) ** 2).sum(2).argmin(1)
    return Job(
        [i32(dims), i32(centres), point, centre, poison(n, i32)], (n,), (128,), want, lambda o: o[some], outliers=0.002
    )


def random_walk(scale: int, rng: Generator) -> Job:
    n, steps = scale << 15, 64
    seed, some = rng.integers(0, 1 << 63, n, u64), sample(rng, n)
    state = seed[some]
    want: Array = np.zeros(len(some))

    def uniform() -> Array:
        state[:] = state * u64(6364136223846793005) + u64(1442695040888963407)
        return ((state >> u64(11)) + u64(1)) * 2.0**-53

    for _ in range(steps):
        want = want + np.sqrt(-2 * np.log(uniform())) * np.cos(2 * np.pi * uniform())
    return Job([i32(steps), seed, poison(n, f64)], (n,), (64,), want, lambda o: o[some], 1e-13)


def bitonic(scale: int, rng: Generator) -> Job:
    keys = rng.integers(0, 1 << 32, (scale << 11, 256), u32)
    return Job([keys, Local(1024), poison(keys.shape, u32)], (keys.size,), (256,), np.sort(keys, 1))


def ray_spheres(scale: int, rng: Generator) -> Job:
    n = side(768, scale, 2)
    scene = (rng.random((48, 4)) * [6, 6, 4, 0.5] + [-3, -3, 5, 0.2]).astype(f32)
    some = sample(rng, n * n)
    ray = np.stack([some % n / n - 0.5, some // n / n - 0.5, np.ones(len(some))], 1)
    ray /= np.linalg.norm(ray, axis=1, keepdims=True)
    centre, radius = scene[:, :3].astype(f64), scene[:, 3].astype(f64)
    along = ray @ centre.T
    inside = radius**2 - ((centre**2).sum(1) - along**2)
    t = np.where(inside >= 0, along - np.sqrt(abs(inside)), 1e9)
    found, nearest = t.argmin(1), t.min(1)
    facing = np.clip((centre[found, 2] - ray[:, 2] * nearest) / radius[found], 0, None)
    want = np.where(nearest < 1e9, 0.1 + facing**2.2, 0)
    return Job([i32(48), scene, poison(n * n, f32)], (n, n), (8, 8), want, lambda o: o[some], 2e-3, 0.01)
