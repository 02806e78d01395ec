"""Ranks of a parallel job that share a machine: its cores, its GPUs and the cache."""

import os
import re
import shutil
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import numpy as np
import pytest
from conftest import DEVICE, LIBRARY, ROOT, not_emulated
from machine import build_mock
from test_command import ochre
from test_process import PRELUDE

LAUNCHERS = {
    "Open MPI": "OMPI_COMM_WORLD_LOCAL_RANK={index} OMPI_COMM_WORLD_LOCAL_SIZE={count}",
    "MPICH": "MPI_LOCALRANKID={index} MPI_LOCALNRANKS={count}",
    "Slurm": "SLURM_LOCALID={index} SLURM_NODEID=2 SLURM_STEP_TASKS_PER_NODE=1(x2),{count}",
}
PROCESSORS = sorted(os.sched_getaffinity(0))
needs_mpi = pytest.mark.skipif(not shutil.which("mpirun"), reason="needs Open MPI: scripts/with mpi")


def rank(index, count, launcher="Open MPI"):
    return dict(pair.split("=") for pair in LAUNCHERS[launcher].format(index=index, count=count).split())


def threads(*wrapper, **variables):
    command = [*map(str, wrapper), LIBRARY.with_name("ochre"), "info"]
    text = subprocess.check_output(command, env=os.environ | {"OCHRE_DEVICES": "cpu"} | variables, text=True)
    return int(re.search(r"compute units +(\d+)", text)[1])


def mpirun(ranks, *words, **variables):
    # Ranks talk through shared memory alone.
    settings = {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,vader", "OCHRE_DEVICES": DEVICE}
    command = ["mpirun", *["--allow-run-as-root"] * (os.geteuid() == 0), "--oversubscribe", "-n", ranks, *words]
    done = subprocess.run(
        list(map(str, command)), env=os.environ | settings | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_unbound_ranks_divide_the_cores(launcher):
    alone = threads()
    assert threads(**rank(0, 1, launcher)) == alone
    assert threads(**rank(1, 2, launcher)) == max(alone // 2, 1)
    assert threads(**rank(1, 1000, launcher)) == 1
    assert threads(**rank(1, 1000, launcher), OCHRE_THREADS="2") == min(alone, 2)


def test_a_bound_rank_keeps_all_its_cores_behind_a_script():
    half = PROCESSORS[: max(len(PROCESSORS) // 2, 1)]
    wrapper = ["taskset", "-c", ",".join(map(str, half)), "sh", "-c", '"$@"; true', "sh"]
    assert threads(*wrapper, **rank(0, 2)) == min(len(half), max(threads() // 2, 1))


def test_no_thread_leaves_the_affinity_mask():
    script = """
    work(connect(), 3)
    masks = set()
    for thread in os.listdir("/proc/self/task"):
        try:
            masks |= os.sched_getaffinity(int(thread))
        except ProcessLookupError:
            pass
    print(*masks)
    """
    command = ["taskset", "-c", str(PROCESSORS[-1]), sys.executable, "-c", PRELUDE + textwrap.dedent(script)]
    assert subprocess.check_output(command, env=os.environ | rank(0, 2), text=True) == f"{PROCESSORS[-1]}\n"


@pytest.mark.skipif(DEVICE == "gpu", reason="uses the mock of NVIDIA's driver")
def test_ranks_take_the_gpus_in_turn(tmp_path):
    build_mock(tmp_path, "-DGPUS=3")

    def shown(devices="gpu-by-rank", **variables):
        done = ochre("info", OCHRE_DEVICES=devices, LD_LIBRARY_PATH=str(tmp_path), **variables)
        return re.findall(r"Device \d+: (.*)", done.stdout)

    gpus, (cpu,) = shown("gpu"), shown("cpu")
    assert len(set(gpus)) == 3
    for launcher in LAUNCHERS:
        assert [shown(**rank(index, 4, launcher)) for index in range(4)] == [[gpus[at]] for at in (0, 1, 2, 0)]
    assert shown() == gpus[:1]
    assert shown("gpu-by-rank,cpu", **rank(2, 4)) == [gpus[2], cpu]
    assert shown(**rank(2, 4), CUDA_VISIBLE_DEVICES="1") == gpus[:1]
    assert shown("gpu-by-rank,cpu", **rank(2, 4), CUDA_VISIBLE_DEVICES="") == [cpu]


# A source that is large enough for its IR to be cached, with a kernel that takes a while to compile.
SLOW = """
queue = connect()
lines = "".join(f"x = (x ^ x >> {n % 7 + 1}) * {2 * n + 1}u + {n}u;\\n" for n in range(700))
source = "kernel void k(global uint *out) { uint x = get_global_id(0);\\n" + lines + "out[get_global_id(0)] = x; }"
x = np.arange(64, dtype=np.uint32)
for n in range(700):
    x = (x ^ x >> n % 7 + 1) * np.uint32(2 * n + 1) + np.uint32(n)
print("ready", flush=True)
sys.stdin.read()
check(queue, cl.Program(queue.context, source).build().k, x.view(np.int32))
"""


def start_ranks(count, **variables):
    """Each waits for the end of its input."""
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    environment = os.environ | {"OCHRE_LOG": "1", "OCHRE_EFFORT": "quick"} | variables
    command = [sys.executable, "-c", PRELUDE + SLOW]
    ranks = [subprocess.Popen(command, env=environment | rank(at, count), **streams) for at in range(count)]
    assert all(process.stdout.readline() == "ready\n" for process in ranks)
    return ranks


def finish(*ranks):
    for process in ranks:
        process.stdin.close()
    log = "".join(process.stderr.read() for process in ranks)
    assert all(process.wait() == 0 for process in ranks), log
    return log


def holds_a_claim(process):
    try:
        sockets = {os.readlink(path) for path in Path(f"/proc/{process.pid}/fd").iterdir()}
    except FileNotFoundError:
        return False
    rows = [line.split() for line in Path("/proc/net/unix").read_text().splitlines() if " @ochre-" in line]
    return any(f"socket:[{row[6]}]" in sockets for row in rows)


def stop_at_a_claim(process):
    # On one core, it cannot race ahead while this process waits for a turn.
    for pid in (0, process.pid):
        os.sched_setaffinity(pid, PROCESSORS[:1])
    process.stdin.close()
    while True:
        process.send_signal(signal.SIGSTOP)
        assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1]), "it finished with no claim"
        if holds_a_claim(process):
            return
        process.send_signal(signal.SIGCONT)
        time.sleep(0.001)


def test_one_rank_compiles_for_all():
    log = finish(*start_ranks(3))
    assert (log.count("kernel 'k' compiled"), log.count("kernel 'k' loaded from the cache")) == (1, 2), log


def test_ranks_need_no_writable_cache():
    assert finish(*start_ranks(2, OCHRE_CACHE="/dev/null/cache")).count("kernel 'k' compiled") == 2


def test_a_rank_that_is_killed_while_it_compiles_holds_nobody_up():
    holder, waiter = start_ranks(2)
    stop_at_a_claim(holder)
    waiter.stdin.close()
    time.sleep(0.3)
    holder.kill()
    log = finish(waiter)
    assert "kernel 'k' compiled" in log and "no longer waiting" not in log


def test_a_rank_that_is_stuck_while_it_compiles_is_waited_for_once():
    holder, waiter = start_ranks(2)
    stop_at_a_claim(holder)
    log = finish(waiter)
    assert "kernel 'k' compiled" in log and log.count("no longer waiting") == 1
    holder.send_signal(signal.SIGCONT)
    finish(holder)


@needs_mpi
def test_open_mpi_tells_ranks_their_share():
    done = mpirun(2, "--bind-to", "none", LIBRARY.with_name("ochre"), "info", OCHRE_DEVICES="cpu")
    assert re.findall(r"compute units +(\d+)", done.stdout) == [str(max(threads() // 2, 1))] * 2


@needs_mpi
@not_emulated("the MPI library is the host's")
def test_two_ranks_give_the_heat_that_one_does(tmp_path):
    example = [LIBRARY.with_name("ochre"), "run", sys.executable, ROOT / "examples/heat_mpi.py"]
    for ranks in (1, 2):
        done = mpirun(ranks, *example, "--size=101", "--steps=60", f"--save={tmp_path}/{ranks}.npy")
        assert f"ranks: {ranks}," in done.stdout and done.stdout.endswith(": right\n")
    one, two = np.load(tmp_path / "1.npy"), np.load(tmp_path / "2.npy")
    assert one.shape == (101, 101) and 0.3 < one.max() < 0.7
    np.testing.assert_array_equal(one, two)
