"""Runs short Python programs under `ochre profile`, and reads its reports."""

import json
import re
import sys
import textwrap
from collections import defaultdict

from test_command import ochre

PRELUDE = '''
import os, threading, time
import numpy as np, pyopencl as cl
SOURCE = """
kernel void add(global float *a, int n) { a[get_global_id(0)] += n; }
kernel void spin(global float *a, int n) {
    float x = a[get_global_id(0)];
    for (int i = 0; i < n; i++) x = x * 0.5f + 1;
    a[get_global_id(0)] = x;
}"""
def start(source=SOURCE, options="", properties=0):
    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    program = cl.Program(context, source).build(options)
    return cl.CommandQueue(context, properties=properties), program, cl.Buffer(context, 0, 4 << 20)
def launch(queue, kernel, buffer, n=1, times=1, size=(64,), local=None):
    kernel.set_args(buffer, np.int32(n))
    for _ in range(times):
        cl.enqueue_nd_range_kernel(queue, kernel, size, local)
'''
UNITS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1}


def python(script):
    return [sys.executable, "-c", PRELUDE + textwrap.dedent(script)]


def profile(script, *options, status=0, **variables):
    done = ochre("profile", *options, *python(script), **{"OCHRE_CPU_AS_GPU": "0"} | variables)
    assert done.returncode == status, done.stderr
    return done


def rows(report):
    """The cells of each row of the tables, by the row's name."""
    lines = [re.split(r"  +", line.strip()) for line in report.splitlines() if line.startswith("  ")]
    return {name: cells for name, *cells in lines}


def seconds(text):
    number, unit = text.split()
    return float(number) * UNITS[unit]


def read_trace(path):
    """The slices, once they are known to be what the Trace Event Format asks for: on named threads, not overlapping."""
    events = json.loads(path.read_text())["traceEvents"]
    assert {event["ph"] for event in events} <= {"M", "X"}
    names = {(it["pid"], it.get("tid")): it["args"]["name"] for it in events if it["ph"] == "M"}
    ends, slices = defaultdict(int), [event for event in events if event["ph"] == "X"]
    for event in slices:
        start, length, thread = round(event["ts"] * 1000), round(event["dur"] * 1000), (event["pid"], event["tid"])
        assert start >= ends[thread] and length >= 0
        ends[thread] = start + length
        event.update(process=names[event["pid"], None], thread=names[thread])
    return slices
