"""Runs the C programs beside this file. OCHRE_TEST_STRESS=long makes them run for minutes."""

import itertools
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from conftest import IS_EMULATED, not_emulated

LONG = os.environ.get("OCHRE_TEST_STRESS") == "long"
on_cpu = pytest.mark.skipif(os.environ["OCHRE_TEST_DEVICE"] == "gpu", reason="it would judge NVIDIA's driver")
limits_memory = not_emulated("a limit on the address space has no effect")


def build(name, folder):
    source = Path(__file__).with_name(f"{name}.c")
    options = ["-g", "-O1", "-rdynamic", "-Wno-deprecated-declarations", "-lOpenCL", "-pthread"]
    subprocess.run(["cc", source, "-o", folder / name, *options], check=True)
    return folder / name


def run(*command, statuses=(0,)):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    assert done.returncode in statuses, f"{command} ended with {done.returncode}:\n{done.stdout}{done.stderr}"
    return done


def test_sixteen_threads(tmp_path):
    figures = json.loads(run(build("threads", tmp_path), 180 if LONG else 3).stdout)
    print(figures)
    assert figures["rounds"] >= 160


@pytest.mark.time_limit(240)
@pytest.mark.parametrize(("what", "short", "long"), [("launches", 150_000, 1_500_000), ("builds", 600, 10_000)])
def test_nothing_piles_up(tmp_path, monkeypatch, what, short, long):
    """The least that the process holds in the last three tenths is no more than the most in three earlier ones."""
    slack = {"heap_kb": 128, "resident_kb": 4096, "threads": 8, "files": 2, "code_kb": 64}
    if os.environ["OCHRE_TEST_DEVICE"] == "gpu":
        # These launches are so short there that the full variant would come late in the run, and look like a leak.
        monkeypatch.setenv("OCHRE_EFFORT", "quick")
        if what == "launches":
            # CUDA's events are kept for reuse, and a busy GPU may need all of a batch's at any time in the run.
            short, slack["heap_kb"] = 4 * short, 4 * slack["heap_kb"]
    output = run(build("steady", tmp_path), what, long if LONG else short).stdout
    print(output)
    samples = [json.loads(line) for line in output.splitlines()]
    if what == "launches" and samples[-1]["code_kb"] > samples[4]["code_kb"]:
        # The clock decides when the first full variant comes. It takes 150 KB once; 8 bytes a launch would still show.
        slack["heap_kb"] += 192
    if IS_EMULATED:
        # That holds the emulator's translation of all the code that has ever run.
        del slack["resident_kb"]
    for name, allowed in slack.items():
        figures = [sample[name] for sample in samples]
        assert min(figures[7:]) <= max(figures[2:5]) + allowed, (name, figures)


@on_cpu
@limits_memory
def test_failed_allocations(tmp_path, monkeypatch):
    monkeypatch.setenv("OCHRE_CACHE", "0")
    program, refused = build("starved", tmp_path), set()
    for megabytes in range(1, 1165, 5) if LONG else [1, 12, 60, 300, 450, 460, 520, 800, 1100]:
        refused.update(run(program, megabytes).stdout.split())
    assert refused >= {"build", "buffer", "image", "shared", "source"}


@pytest.mark.time_limit(240)
def test_killed_at_every_step_of_writing_the_cache(tmp_path, monkeypatch):
    program = build("killed", tmp_path)
    for step in itertools.count(1):
        monkeypatch.setenv("OCHRE_CACHE", str(tmp_path / f"cache-{step}"))
        if run(program, step, statuses=(0, -signal.SIGKILL)).returncode == 0:
            break
        # The next process mends the cache, so the one after it compiles nothing.
        run(program, 0)
        log = run("env", "OCHRE_LOG=1", program, 0).stderr
        assert log.count("loaded from the cache") == 2, log
    assert step > 8


@on_cpu
@pytest.mark.skipif(not shutil.which("valgrind"), reason="it needs valgrind")
@not_emulated("valgrind is the host's")
def test_under_valgrind(tmp_path):
    """No call touches memory that is not its own, gives back bytes that nothing has written, or leaks."""
    valgrind = ["valgrind", "-q", "--error-exitcode=9", "--fair-sched=yes", "--leak-check=full"]
    valgrind += ["--show-leak-kinds=definite", "--errors-for-leak-kinds=definite"]
    valgrind += [f"--suppressions={Path(__file__).with_name('valgrind.supp')}"]
    for command in [("boundary",), *([("threads", 30), ("steady", "builds", 20)] if LONG else [])]:
        run(*valgrind, build(command[0], tmp_path), *command[1:])
