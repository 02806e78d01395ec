"""Inputs and expected results for each file in kernels/: kinds of kernel that the yardstick's twenty lack."""

import numpy as np
from job import Array, Job, f32, f64, i32, poison, sample, u8, u32
from numpy.random import Generator
from opencl import Image, Local


def edge(base: int, scale: int, dims: int = 2) -> int:
    """The edge, a multiple of 64, of a square or cube with `scale` times the volume."""
    return int(round(base * scale ** (1 / dims) / 64) * 64)


def gemm_registers(scale: int, rng: Generator) -> Job:
    n = edge(704, scale**2, 3)
    a, b, rows = rng.standard_normal((n, n), f32), rng.standard_normal((n, n), f32), sample(rng, n, 64)
    return Job([i32(n), a, b, poison((n, n), f32)], (n // 4, n // 4), (16, 16), a[rows] @ b, lambda c: c[rows], 1e-4)


def horner_float8(scale: int, rng: Generator) -> Job:
    n, coefficient = scale << 21, rng.random(65, f32)
    x, some = rng.random(n, f32), sample(rng, n)
    want = np.polyval(coefficient.astype(f64), x[some])
    return Job([i32(64), coefficient, x, poison(n, f32)], (n // 8,), None, want, lambda o: o[some], 1e-5)


def conv_layer(scale: int, rng: Generator) -> Job:
    side, inputs, outputs = 56, 32, 32 * scale
    image, weight = rng.standard_normal((inputs, side, side), f32), rng.standard_normal((outputs, inputs, 3, 3), f32)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(image, ((0, 0), (1, 1), (1, 1))), (3, 3), (1, 2))
    want = np.maximum(np.tensordot(weight, windows, ((1, 2, 3), (0, 3, 4))), 0)
    arguments = [i32(side), i32(inputs), image, weight, poison(want.shape, f32)]
    return Job(arguments, (want.size,), (64,), want, tolerance=1e-4)


def softmax_half(scale: int, rng: Generator) -> Job:
    rows, cols = scale * 2048, 1000
    x, some = rng.standard_normal((rows, cols), f32).astype(np.float16), sample(rng, rows, 64)
    powers = np.exp(x[some].astype(f64))
    arguments = [i32(cols), x, Local(512), poison(x.shape, np.float16)]
    return Job(arguments, (rows * 128,), (128,), powers / powers.sum(1, keepdims=True), lambda o: o[some], 2e-3)


def sobel_image(scale: int, rng: Generator) -> Job:
    n = edge(1024, scale)
    pixels, rows = rng.integers(0, 256, (n, n, 4), u8), sample(rng, n, 32)
    light = np.pad(pixels[..., :3] @ np.array([0.299, 0.587, 0.114], f32) / 255, 1, "edge")

    def at(dx: int, dy: int) -> Array:
        return np.asarray(light[rows + 1 + dy, 1 + dx : n + 1 + dx])

    across = sum((2 - abs(k)) * (at(1, k) - at(-1, k)) for k in (-1, 0, 1))
    down = sum((2 - abs(k)) * (at(k, 1) - at(k, -1)) for k in (-1, 0, 1))
    return Job([Image(pixels), poison((n, n), f32)], (n, n), (16, 16), np.hypot(across, down), lambda o: o[rows], 1e-4)


def rotate_image(scale: int, rng: Generator) -> Job:
    n, c, s = edge(768, scale), 0.8, 0.6
    pixels, some = rng.integers(0, 256, (n, n, 4), u8), sample(rng, n * n)
    x, y = some % n + 0.5 - n / 2, some // n + 0.5 - n / 2
    (left, across), (top, down) = (np.divmod(v + n / 2 - 0.5, 1) for v in (c * x - s * y, s * x + c * y))
    want = np.zeros((len(some), 4))
    for j, i in np.ndindex(2, 2):
        corner = pixels[np.clip(top + j, 0, n - 1).astype(int), np.clip(left + i, 0, n - 1).astype(int)]
        want += (abs(1 - i - across) * abs(1 - j - down))[:, None] * corner / 255
    # GPUs filter with weights of eight bits.
    return Job(
        [f32(c), f32(s), Image(pixels), poison((n * n, 4), f32)], (n, n), (16, 16), want, lambda o: o[some], 1e-2
    )


def yuv_to_rgb(scale: int, rng: Generator) -> Job:
    w, h = 1920, 1080 * scale
    luma, chroma = rng.integers(0, 256, (h, w), u8), rng.integers(0, 256, (h // 2, w // 2, 2), u8)
    rows = sample(rng, h, 32)
    u, v = np.moveaxis(chroma[rows // 2].repeat(2, 1).astype(i32) - 128, 2, 0)
    light = 298 * (luma[rows].astype(i32) - 16) + 128
    want = np.clip(np.stack([light + 409 * v, light - 100 * u - 208 * v, light + 516 * u], 2) >> 8, 0, 255)
    arguments = [i32(w), i32(h), luma, chroma, poison((h, w, 3), u8)]
    return Job(arguments, (w, -(-h // 16) * 16), (16, 16), want, lambda o: o[rows])


def chacha_blocks(scale: int, rng: Generator) -> Job:
    n, start = scale << 17, rng.integers(0, 1 << 32, 16, u32)
    some = sample(rng, n)
    first = np.repeat(start[:, None], len(some), 1)
    first[12] += some.astype(u32)
    s = first.copy()
    for _, skew, i in np.ndindex(10, 2, 4):
        a, b, c, d = (4 * row + (i + skew * row) % 4 for row in range(4))
        for into, other, mixed, bits in ((a, b, d, 16), (c, d, b, 12), (a, b, d, 8), (c, d, b, 7)):
            s[into] += s[other]
            s[mixed] ^= s[into]
            s[mixed] = s[mixed] << u32(bits) | s[mixed] >> u32(32 - bits)
    return Job([start, poison((n, 16), u32)], (n,), (64,), (s + first).T, lambda o: o[some])


def table_cipher(scale: int, rng: Generator) -> Job:
    n, rounds = scale << 17, 16
    box, data, some = rng.integers(0, 1 << 32, (4, 256), u32), rng.integers(0, 1 << 32, n, u32), sample(rng, n)
    x = data[some]
    for _ in range(rounds):
        x = ((box[0, x >> 24] + box[1, x >> 16 & 255]) ^ box[2, x >> 8 & 255]) + box[3, x & 255]
    return Job([i32(rounds), box, data, poison(n, u32)], (n,), (256,), x, lambda o: o[some])


def bfs_level(scale: int, rng: Generator) -> Job:
    n = scale * 500_009
    first = np.concatenate([[0], rng.integers(1, 16, n).cumsum()]).astype(i32)
    neighbour, depth = rng.integers(0, n, first[-1], i32), rng.integers(-5, 5, n, i32)
    reached, want = neighbour[np.repeat(depth == 4, np.diff(first))], np.zeros(n, i32)
    want[reached[depth[reached] < 0]] = 5
    return Job([i32(n), i32(4), first, neighbour, depth, np.zeros(n, i32)], (-(-n // 128) * 128,), (128,), want)


def lennard_jones(scale: int, rng: Generator) -> Job:
    n, count = scale << 15, 64
    position, some = rng.random((n, 4), f32) * np.array([3, 3, 3, 0], f32), sample(rng, n, 256)
    neighbour = ((np.arange(n) + rng.integers(1, 512, (count, n))) % n).astype(i32)
    d = position[some].astype(f64) - position[neighbour[:, some]]
    r2 = (d * d).sum(2) + 0.25
    want = (d * np.where(r2 < 6, r2**-4 * (2 * r2**-3 - 1), 0)[..., None]).sum(0)
    arguments = [i32(count), f32(6), position, neighbour, poison((n, 4), f32)]
    return Job(arguments, (n,), (128,), want, lambda o: o[some], 1e-4)


def lattice_boltzmann(scale: int, rng: Generator) -> Job:
    n = edge(448, scale)
    cx, cy = np.array([0, 1, 0, -1, 0, 1, -1, -1, 1]), np.array([0, 0, 1, 0, -1, 1, 1, -1, -1])
    cells, rows = rng.random((9, n, n)) + 1, sample(rng, n, 16)
    f = np.stack([np.roll(cells[k, (rows - cy[k]) % n], cx[k], 1) for k in range(9)], 2)
    density = f.sum(2, keepdims=True)
    ux, uy = (f * cx).sum(2, keepdims=True) / density, (f * cy).sum(2, keepdims=True) / density
    along, weight = cx * ux + cy * uy, np.array([16, 4, 4, 4, 4, 1, 1, 1, 1]) / 36
    settled = weight * density * (1 + 3 * along + 4.5 * along**2 - 1.5 * (ux**2 + uy**2))
    want = np.moveaxis(f + 1.2 * (settled - f), 2, 0)
    return Job([i32(n), f64(1.2), cells, poison(cells.shape, f64)], (n, n), (32, 4), want, lambda o: o[:, rows], 1e-12)


def fft_local(scale: int, rng: Generator) -> Job:
    lines = scale << 11
    points, some = rng.standard_normal((lines, 256, 2), f32), sample(rng, lines, 32)
    spectrum = np.fft.fft(points[some] @ np.array([1, 1j]))
    want = np.stack([spectrum.real, spectrum.imag], 2)
    return Job([points, poison(points.shape, f32)], (lines * 128,), (128,), want, lambda o: o[some], 1e-4)


def binary_search(scale: int, rng: Generator) -> Job:
    ordered, key = np.sort(rng.integers(0, 1 << 32, 100_003, u32)), rng.integers(0, 1 << 32, scale << 18, u32)
    arguments = [i32(len(ordered)), ordered, key, poison(len(key), i32)]
    return Job(arguments, key.shape, (256,), np.searchsorted(ordered, key))
