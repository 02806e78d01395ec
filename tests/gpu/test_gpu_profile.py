"""`ochre profile` on a GPU, which is the mock where there is no other."""

import os
import re
import sys
from pathlib import Path

from conftest import ROOT
from test_command import ochre

SCRIPT = """
import sys
import machine, pyopencl as cl
from pathlib import Path
queue = machine.gpu_queue(Path(sys.argv[1]))
program = cl.Program(queue.context, "kernel void fill(global int *a) { a[get_global_id(0)] = 1; }").build()
program.fill(queue, (1 << 20,), None, cl.Buffer(queue.context, 0, 4 << 20)).wait()
"""


def test_a_kernel_is_shown_beside_one_pass_over_its_buffers(tmp_path):
    folders = os.pathsep.join(map(str, [Path(__file__).parent, ROOT / "tests", *sys.path]))
    done = ochre("profile", sys.executable, "-c", SCRIPT, tmp_path, PYTHONPATH=folders, OCHRE_CPU_AS_GPU="0")
    assert done.returncode == 0, done.stderr
    found = re.search(
        r"4.19 MB a launch; one pass over them takes (\S+) ([nu])s at the memory's (\S+) ([GT])B/s", done.stderr
    )
    scale = {"n": 1e-3, "u": 1, "G": 1e-3, "T": 1}
    assert abs(float(found[1]) * scale[found[2]] * float(found[3]) * scale[found[4]] - 4.19) < 0.05
