#!/usr/bin/env python3
"""Solves the heat equation on a square whose rows are divided among MPI ranks, and checks the result.

    mpirun -n 4 ochre run python heat_mpi.py

In each step a rank first updates its top and bottom rows. It then trades them with its neighbours while the device
updates all the rows between.
"""

import argparse
import os
import sys

import numpy as np
import pyopencl as cl
from mpi4py import MPI
from numpy.typing import NDArray

Grid = NDArray[np.float32]

RATE = 0.2
WAVES_DOWN, WAVES_ACROSS = 7, 4
SOURCE = """
// Rows 0 and `rows + 1` belong to the neighbours. The temperature around the square is 0.
void update(global const float *old, global float *new, int x, int y, int width) {
    size_t at = (size_t)y * width + x;
    float left = x > 0 ? old[at - 1] : 0, right = x < width - 1 ? old[at + 1] : 0;
    new[at] = old[at] + RATE * (left + right + old[at - width] + old[at + width] - 4 * old[at]);
}

kernel void edges(global const float *old, global float *new, int width, int rows) {
    update(old, new, get_global_id(0), get_global_id(1) == 0 ? 1 : rows, width);
}

kernel void inside(global const float *old, global float *new, int width) {
    update(old, new, get_global_id(0), get_global_id(1) + 2, width);
}
"""


def waves(size: int, first: int, last: int) -> Grid:
    """Rows `first` to `last` of a pattern that keeps its shape as it fades. The square's rows count from 1."""
    down = np.sin(WAVES_DOWN * np.pi * np.arange(first, last + 1) / (size + 1))
    across = np.sin(WAVES_ACROSS * np.pi * np.arange(1, size + 1) / (size + 1))
    return np.outer(down.astype(np.float32), across.astype(np.float32))


def fading(size: int, steps: int) -> float:
    loss = sum(4 * RATE * np.sin(count * np.pi / (2 * size + 2)) ** 2 for count in (WAVES_DOWN, WAVES_ACROSS))
    return float((1 - loss) ** steps)


class Strip:
    """One rank's rows, on its device."""

    def __init__(self, world: MPI.Intracomm, start: Grid) -> None:
        self.world = world
        self.rows, self.width = start.shape[0] - 2, start.shape[1]
        self.neighbours = [at if 0 <= at < world.size else MPI.PROC_NULL for at in (world.rank - 1, world.rank + 1)]
        context = cl.create_some_context(interactive=False)
        self.queue = cl.CommandQueue(context)
        program = cl.Program(context, SOURCE).build([f"-DRATE={RATE}f"])
        self.edges, self.inside = cl.Kernel(program, "edges"), cl.Kernel(program, "inside")
        self.edges.set_scalar_arg_dtypes([None, None, np.int32, np.int32])
        self.inside.set_scalar_arg_dtypes([None, None, np.int32])
        self.old, self.new = (cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=start) for _ in range(2))
        self.sent, self.received = np.zeros((2, 2, self.width), np.float32)

    def step(self) -> None:
        queue, row_size = self.queue, self.sent[0].nbytes
        self.edges(queue, (self.width, 2), None, self.old, self.new, self.width, self.rows)
        cl.enqueue_copy(queue, self.sent[0], self.new, src_offset=row_size)
        cl.enqueue_copy(queue, self.sent[1], self.new, src_offset=self.rows * row_size)

        trades = [self.world.Irecv(row, other) for row, other in zip(self.received, self.neighbours, strict=True)]
        trades += [self.world.Isend(row, other) for row, other in zip(self.sent, self.neighbours, strict=True)]
        self.inside(queue, (self.width, self.rows - 2), None, self.old, self.new, self.width)
        queue.flush()
        # MPI waits by spinning, which would take the core from a kernel on the CPU.
        while not MPI.Request.Testall(trades):
            os.sched_yield()

        cl.enqueue_copy(queue, self.new, self.received[0], dst_offset=0)
        cl.enqueue_copy(queue, self.new, self.received[1], dst_offset=(self.rows + 1) * row_size)
        self.old, self.new = self.new, self.old

    def read(self) -> Grid:
        result = np.empty((self.rows, self.width), np.float32)
        cl.enqueue_copy(self.queue, result, self.old, src_offset=result[0].nbytes)
        return result


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--size", type=int, default=2048, help="cells along each side (default: %(default)s)")
    parser.add_argument("--steps", type=int, default=400, help="the later half are timed (default: %(default)s)")
    parser.add_argument("--save", metavar="FILE.npy", help="write the final temperatures")
    arguments = parser.parse_args()
    world, size, steps = MPI.COMM_WORLD, arguments.size, arguments.steps
    if size < 3 * world.size or steps < 1:
        parser.error("there must be a step, and three rows for each rank")

    first, last = size * world.rank // world.size + 1, size * (world.rank + 1) // world.size
    start = waves(size, first - 1, last + 1)
    strip = Strip(world, start)
    timed = (steps + 1) // 2
    for _ in range(steps - timed):
        strip.step()
    world.Barrier()
    began = MPI.Wtime()
    for _ in range(timed):
        strip.step()
    seconds = world.allreduce(MPI.Wtime() - began, MPI.MAX) / timed

    result = strip.read()
    error = world.allreduce(float(np.nan_to_num(abs(result - fading(size, steps) * start[1:-1]).max(), nan=1)), MPI.MAX)
    strips = world.gather(result) if arguments.save else None
    if strips:
        np.save(arguments.save, np.concatenate(strips))
    # Each step may round once more.
    is_right = error < 2e-7 * (steps + 1)
    if world.rank == 0:
        device = strip.queue.device
        print(f"ranks: {world.size}, the first on {device.name} with compute units: {device.max_compute_units}")
        print(f"{seconds * 1e3:.3f} ms a step; largest error {error:.1e}: {'right' if is_right else 'WRONG'}")
    return 0 if is_right else 1


if __name__ == "__main__":
    sys.exit(main())
