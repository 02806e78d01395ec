"""The benchmark's kernels are right, and of many kinds. At a small size they get no report, and keep their results."""

import sys

import numpy as np
import pyopencl as cl
import pytest
from conftest import ROOT
from journal import Checked

sys.path.insert(0, str(ROOT / "bench"))
from checking import smaller_jobs
from opencl import Local
from yardstick import load_workloads

WORKLOADS = load_workloads(ROOT / "bench")


@pytest.mark.parametrize("name", WORKLOADS)
def test_the_benchmarks_kernels(name):
    (source, make), checked = WORKLOADS[name], Checked()
    jobs = smaller_jobs(make)
    job = jobs[min(2, len(jobs) - 1)]

    def upload(argument):
        if isinstance(argument, Local):
            return cl.LocalMemory(argument.size)
        return checked.buffer(argument) if isinstance(argument, np.ndarray) else argument

    values = [upload(argument) for argument in job.arguments]
    cl.Kernel(cl.Program(checked.ctx, source).build(), name)(checked.queue, job.grid, job.group, *values)
    last = max(at for at, argument in enumerate(job.arguments) if isinstance(argument, np.ndarray))
    result = np.empty_like(job.arguments[last])
    cl.enqueue_copy(checked.queue, result, values[last])
    assert (checked.reports(), job.error(result)) == ([], None)
