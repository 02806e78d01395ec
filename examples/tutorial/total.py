"""total.py [TIMES]: runs total.cl, and checks its result."""

import sys
from pathlib import Path

import numpy as np
import pyopencl as cl

COUNT, GROUP = 1_000_003, 256
GROUPS = (COUNT + GROUP - 1) // GROUP

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
total = cl.Program(context, Path("total.cl").read_text()).build().total

values = np.arange(COUNT, dtype=np.float32) % 100
source = cl.Buffer(context, cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR, hostbuf=values)
sums = np.empty(GROUPS, np.float32)
target = cl.Buffer(context, cl.mem_flags.WRITE_ONLY, sums.nbytes)

for _ in range(int(sys.argv[1]) if len(sys.argv) > 1 else 1):
    total(queue, (GROUPS * GROUP,), (GROUP,), source, target, np.int32(COUNT))
cl.enqueue_copy(queue, sums, target)

found, expected = sums.sum(dtype=float), values.sum(dtype=float)
print(f"the total is {found:.0f}, and should be {expected:.0f}")
sys.exit(int(found != expected))
