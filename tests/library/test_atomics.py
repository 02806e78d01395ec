"""Atomic functions under contention."""

import numpy as np
import pytest
from scalars import FLOATS, PRAGMAS, STANDARD, TYPES, samples

COUNT, GROUP, CELLS = 1024, 64, 4

OPERATIONS = {
    "add": np.add,
    "sub": np.subtract,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


def operands(name):
    """Floating-point sums are of small integers, which are exact in any order."""
    if name in FLOATS:
        return np.random.default_rng(1).integers(-5, 6, COUNT).astype(TYPES[name])
    return samples(name, COUNT, 1)


def check_operations(run, name, cell, call):
    """Applies each operation to a few cells of global memory, and of each work-group's local memory."""
    operations = list(OPERATIONS)[: 4 if name in FLOATS else None]
    size = len(operations) * CELLS
    calls = [
        call(operation, f"{cells} + {k * CELLS} + i % {CELLS}")
        for k, operation in enumerate(operations)
        for cells in ("everyone", "group")
    ]
    source = f"""kernel void k(global const {name} *in, global {cell} *everyone, global {name} *groups) {{
        local {cell} group[{size}];
        size_t i = get_global_id(0), me = get_local_id(0);
        if (me < {size}) ((local {name} *)group)[me] = 3;
        barrier(CLK_LOCAL_MEM_FENCE);
        {name} x = in[i];
        {"; ".join(calls)};
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < {size}) groups[get_group_id(0) * {size} + me] = ((local {name} *)group)[me];
    }}"""
    x = operands(name)
    everyone = np.full((len(operations), CELLS), 3, x.dtype)
    groups = np.zeros((COUNT // GROUP, len(operations), CELLS), x.dtype)
    run(PRAGMAS + source, (COUNT,), (GROUP,), x, everyone, groups, options=STANDARD)
    for k, operation in enumerate(operations):
        for found, values in [(everyone[k], x.reshape(-1, CELLS)), (groups[:, k], x.reshape(len(groups), -1, CELLS))]:
            expected = OPERATIONS[operation].reduce(values, axis=-2, dtype=x.dtype, initial=3)
            np.testing.assert_array_equal(found, expected, operation)


@pytest.mark.parametrize("prefix, name", [("atomic", "int"), ("atom", "uint"), ("atom", "long"), ("atom", "ulong")])
def test_legacy_operations(run, prefix, name):
    check_operations(run, name, name, lambda operation, cell: f"{prefix}_{operation}({cell}, x)")


@pytest.mark.parametrize("name", ["int", "uint", "long", "ulong", *FLOATS])
def test_c11_operations_with_an_order_that_is_only_known_at_run_time(run, name):
    order = "i % 3 ? memory_order_relaxed : i % 2 ? memory_order_acq_rel : memory_order_seq_cst"
    check_operations(run, name, f"atomic_{name}", lambda op, cell: f"atomic_fetch_{op}_explicit({cell}, x, {order})")


COUNTERS = {
    "inc": ("int", "int", "old = atomic_inc(cell);"),
    "xchg": ("float", "float", "old = atomic_xchg(cell, get_global_id(0) + 1);"),
    "cmpxchg": ("long", "long", "do old = *cell; while (atom_cmpxchg(cell, old, old + 1) != old);"),
    "fetch_add": ("double", "atomic_double", "old = atomic_fetch_add(cell, 1);"),
    "exchange": ("half", "atomic_half", "old = atomic_exchange(cell, (half)(get_global_id(0) + 1));"),
    "compare_exchange": ("float", "atomic_float", "while (!atomic_compare_exchange_weak(cell, &old, old + 1)) {}"),
}


@pytest.mark.parametrize("function", COUNTERS)
def test_each_value_of_a_cell_is_seen_once(run, function):
    name, cell_type, statement = COUNTERS[function]
    source = f"""kernel void k(volatile global {cell_type} *cell, global {name} *seen) {{
        {name} old = 0;
        {statement}
        seen[get_global_id(0)] = old;
    }}"""
    cell, seen = np.zeros(2, TYPES[name]), np.zeros(COUNT, TYPES[name])
    run(PRAGMAS + source, (COUNT,), (GROUP,), cell, seen, options=STANDARD)
    np.testing.assert_array_equal(np.sort(np.append(seen, cell[0])), np.arange(COUNT + 1))
    assert cell[1] == 0


def test_a_flag_guards_plain_memory(run):
    source = """kernel void k(global atomic_flag *flag, global int *total) {
        for (bool done = get_local_id(0) != 0; !done;) {
            if (!atomic_flag_test_and_set_explicit(flag, memory_order_acquire, memory_scope_device)) {
                *total += get_group_id(0);
                atomic_flag_clear_explicit(flag, memory_order_release, memory_scope_device);
                done = true;
            }
        }
    }"""
    flag, total = np.zeros(1, np.int32), np.zeros(1, np.int32)
    run(source, (COUNT * 4,), (4,), flag, total, options=STANDARD)
    assert (flag[0], total[0]) == (0, sum(range(COUNT)))
