"""Turns checking on in the test's own process, and reads what it has reported."""

import json
import os
import tempfile
from pathlib import Path

import pyopencl as cl
from conftest import DEVICE

# The others would move the kernels from a GPU to the CPU.
GPU_KINDS = "bounds,alignment,readonly,writeonly,division,api,handles,mapped"


class Checked:
    """A context and a queue. Make it before anything else has loaded the driver."""

    def __init__(self, kinds=None):
        self.folder, self.seen = Path(tempfile.mkdtemp(dir=os.environ["XDG_CACHE_HOME"])), 0
        kinds = kinds or ("all" if DEVICE == "cpu" else GPU_KINDS)
        os.environ.update(OCHRE_CHECK=kinds, OCHRE_CHECK_JOURNAL=str(self.folder))
        self.ctx = cl.Context(cl.get_platforms()[0].get_devices(getattr(cl.device_type, DEVICE.upper()))[:1])
        self.queue = cl.CommandQueue(self.ctx)

    def reports(self):
        """Those since the last call."""
        lines = [line for path in self.folder.glob("*.check") for line in path.read_text().splitlines()]
        new, self.seen = lines[self.seen :], len(lines)
        return [json.loads(line[20:]) | {"count": int(line[:20])} for line in new]

    def coverage(self):
        (path,) = self.folder.glob("*.coverage")
        return json.loads(path.read_text())

    def kinds(self):
        return [report["kind"] for report in self.reports()]

    def buffer(self, values, flags=0):
        return cl.Buffer(self.ctx, flags | cl.mem_flags.COPY_HOST_PTR, hostbuf=values)

    def kernel(self, source, options="-cl-std=CL3.0 -w"):
        return cl.Program(self.ctx, source).build(options).k
