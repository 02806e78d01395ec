"""Programs whose habits a driver has to put up with: in their callbacks, and in what they do to their process."""

import pytest
from conftest import SMALL_STACK
from test_stress import build, limits_memory, on_cpu, run

CANNOT_TRY = 77
OUT_OF_RESOURCES, OUT_OF_HOST_MEMORY = -5, -6
KINDS = ["read", "launch", "user_event", "marker", "buffer", "context", "build", "svm_free"]


@pytest.mark.parametrize("kind", [*KINDS, pytest.param("native", marks=on_cpu)])
def test_callbacks_may_chain_lock_and_block_and_are_still_prompt(tmp_path, kind):
    program = build("callbacks", tmp_path)
    for habit in ("chain", "locked", "blocked", "prompt"):
        run(program, kind, habit)


@pytest.fixture
def figure(tmp_path):
    program = build("hosts", tmp_path)

    def measure(*habit):
        done = run(program, *habit, statuses=(0, CANNOT_TRY))
        if done.returncode == CANNOT_TRY:
            pytest.skip(f"this machine does not let a process be {habit[0]}")
        return int(done.stdout)

    return measure


@on_cpu
def test_threads_do_not_inherit_a_passing_affinity(figure):
    assert figure("pinned") == 0


@on_cpu
@pytest.mark.parametrize("kilobytes", [SMALL_STACK >> 10, 512])
def test_a_small_stack_costs_no_thread_for_each_launch(figure, kilobytes):
    assert figure("stack", kilobytes) < 10


@on_cpu
def test_locked_memory_is_not_filled_with_reserves(figure):
    assert figure("locked") < 64 << 10


@on_cpu
def test_kernels_run_where_written_memory_may_not_become_code(figure):
    assert figure("hardened") == 0


@on_cpu
@limits_memory
@pytest.mark.parametrize(
    ("form", "fitting", "too_long"),
    [("table", 200_000, 1_500_000), ("macros", 1 << 16, 1 << 22), ("code", 2000, 400_000)],
)
def test_a_source_that_outgrows_the_address_space_is_refused(figure, form, fitting, too_long):
    assert figure("limited", 500, form, fitting) == 0
    assert figure("limited", 500, form, too_long) in (OUT_OF_RESOURCES, OUT_OF_HOST_MEMORY)
