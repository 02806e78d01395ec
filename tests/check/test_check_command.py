"""`ochre check` and `OCHRE_CHECK` on whole programs: what is printed, the JSON file, and the exit status."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from conftest import BUILT, DEVICE, LIBRARY

EXAMPLES = BUILT / "examples"


@pytest.fixture
def program(tmp_path):
    source = Path(__file__).with_name("faulty.c")
    subprocess.run(["cc", "-g", source, "-o", tmp_path / "faulty", "-lOpenCL"], check=True)
    return tmp_path / "faulty"


def run(*words, cwd=None, **variables):
    environment = os.environ | {"OCHRE_DEVICES": DEVICE, "OCHRE_CPU_AS_GPU": "1"} | variables
    return subprocess.run(words, capture_output=True, text=True, env=environment, cwd=cwd, check=False)


def check(*words, **keywords):
    return run(LIBRARY.with_name("ochre"), "check", *words, **keywords)


def test_a_fault_is_printed_once_and_counted(program, tmp_path):
    done = check("--kinds", "bounds", "--json", tmp_path / "out.json", program, "100", "0")
    assert (done.returncode, done.stdout) == (1, "done 0\n")
    assert done.stderr.count("error[bounds]: out-of-bounds write to element") == 1
    for part in (
        "of argument 'out', which has 4 elements",
        ":2:",
        "out[get_global_id(0)] = 1;",
        "kernel 'fill'",
        "96 times",
    ):
        assert part in done.stderr
    assert "\033" not in done.stderr
    outcome = json.loads((tmp_path / "out.json").read_text())
    (report,) = outcome["reports"]
    assert (outcome["faults"], outcome["program_status"]) == (1, 0)
    assert (report["kind"], report["object"], report["size"], report["count"]) == ("bounds", "out", 4, 96)
    assert report["work_item"] == [report["index"]]


@pytest.mark.parametrize(
    "count, ending, status",
    [("4", "0", 0), ("4", "7", 7), ("5", "7", 7), ("5", "kill", 137), ("5", "in-child", 1), ("5", "fork", 1)],
)
def test_the_exit_status(program, count, ending, status):
    done = check(program, count, ending)
    assert (done.returncode, done.stderr.count("ochre check: 1 fault\n")) == (status, count == "5")
    assert "leaks" not in done.stderr


def test_a_fault_counts_even_if_a_script_hides_its_status(program):
    assert check("sh", "-c", '"$0" 5 0; "$0" 6 0; true', program).stderr.count("ochre check: 2 faults\n") == 1
    assert check("sh", "-c", '"$0" 5 0; true', program).returncode == 1


@pytest.mark.parametrize("count, ending, status", [("4", "0", 0), ("5", "0", 1), ("5", "7", 7), ("5", "fork", 1)])
def test_the_variable_alone(program, count, ending, status):
    done = run(program, count, ending, OCHRE_CHECK="bounds,leaks")
    assert (done.returncode, done.stdout) == (status, "done 0\n")
    assert done.stderr.count("ochre check: 1 fault\n") == 1 if count == "5" else done.stderr == ""


def test_a_leak_is_a_note(program):
    done = check("--kinds", "leaks", program, "4", "leak")
    assert (done.returncode, done.stderr.splitlines()[0]) == (
        0,
        "note[leaks]: objects that were never released: 1 cl_mem",
    )


@pytest.mark.parametrize("command", ["check", "profile"])
def test_a_closed_stderr_changes_no_status(command):
    reader, writer = os.pipe()
    os.close(reader)
    for words, status in (["sh", "-c", "exit 3"], 3), (["no-such-program"], 127):
        assert subprocess.run([LIBRARY.with_name("ochre"), command, *words], stderr=writer).returncode == status
    os.close(writer)


def test_the_last_line_says_what_was_checked(program, tmp_path):
    def last_line(*words):
        return check(*words).stderr.splitlines()[-1]

    twice = ["sh", "-c", '"$0" 4 0; "$0" 4 kill', program]
    assert last_line("--json", tmp_path / "out.json", *twice) == "ochre check: checked 2 launches and found no fault"
    outcome = json.loads((tmp_path / "out.json").read_text())
    assert (outcome["launches"], outcome["unchecked"]) == (2, [])
    assert last_line("true") == "ochre check: checked 0 launches and found no fault"
    assert last_line("--kinds", "all,-races,-order", program, "5", "0") == (
        "ochre check: checked 1 launch and found 1 fault; NOT checked: faults of the kinds races, order"
    )


def test_stop_ends_the_program_at_its_first_fault(program):
    done = check("--stop", program, "5", "misuse")
    assert (done.returncode, done.stdout, done.stderr.count("error[")) == (1, "", 1)
    assert "faulty.c:" in done.stderr and done.stderr.endswith("checked 1 launch and found 1 fault\n")
    assert check("--stop", program, "4", "leak").returncode == 0


def test_a_failing_call_is_shown_in_the_programs_source(program):
    done = check(program, "4", "misuse")
    assert done.returncode == 1
    for part in ("clCreateBuffer failed with CL_INVALID_BUFFER_SIZE", "faulty.c:", "clCreateBuffer(context, 0, 0"):
        assert part in done.stderr


def test_checked_code_is_cached_apart(program):
    for kinds, status in (("0", 0), ("bounds", 1), ("division", 0), ("bounds", 1), ("0", 0)):
        # The fifth element lies in the allocation's padding.
        assert run(program, "5", "0", OCHRE_CHECK=kinds).returncode == status


def test_bad_arguments_are_explained(program, tmp_path):
    for done in (check("--kinds", "bound", program, "4", "0"), run(program, "4", "0", OCHRE_CHECK="bound")):
        assert done.returncode == 1
        assert '"bound" is no kind of check; the kinds are all, bounds' in done.stderr
    done = check("--json", tmp_path / "missing/out.json", program, "4", "0")
    assert (done.returncode, done.stdout) == (1, "")
    assert "cannot write" in done.stderr
    assert check("./no-such-program").returncode == 127


@pytest.mark.parametrize("name", ["first_gpu", "from_file", "binaries", "strings"])
def test_the_examples_get_no_report(name):
    done = check("--kinds", "-leaks", EXAMPLES / name, cwd=EXAMPLES)
    assert (done.returncode, "error" in done.stderr) == (0, False)
