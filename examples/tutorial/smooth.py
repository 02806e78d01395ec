"""Runs smooth.cl 100 times, and checks its result."""

import sys
from pathlib import Path

import numpy as np
import pyopencl as cl

COUNT, GROUP = 1_000_003, 64

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
smooth = cl.Program(context, Path("smooth.cl").read_text()).build().smooth

values = np.arange(COUNT, dtype=np.float32) % 100
source = cl.Buffer(context, cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR, hostbuf=values)
target = cl.Buffer(context, cl.mem_flags.WRITE_ONLY, values.nbytes)

whole_groups = (COUNT + GROUP - 1) // GROUP * GROUP
for _ in range(100):
    smooth(queue, (whole_groups,), (GROUP,), source, target, np.int32(COUNT))
result = np.empty_like(values)
cl.enqueue_copy(queue, result, target)

wrong = np.count_nonzero(result != np.mean([np.roll(values, -k) for k in range(16)], axis=0))
print(f"{wrong} of {COUNT} values are wrong")
sys.exit(int(wrong > 0))
