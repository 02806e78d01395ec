"""Sub-group and work-group functions, in work-groups whose last sub-group may be partial."""

import numpy as np
import pytest
from scalars import FLOATS, STANDARD, TYPES, check, samples

OPERATIONS = {
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "mul": np.multiply,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}
SPANS = ["reduce", "scan_inclusive", "scan_exclusive"]
GROUP = 75


def operands(name, count):
    """Floating-point sums and products are exact in any order."""
    if name in FLOATS:
        return np.random.default_rng(1).choice([-1, 1, 1, 1, -1, -1, 2, -0.5], count).astype(TYPES[name])
    return samples(name, count, 1)


def identity(operation, dtype):
    least, most = (-np.inf, np.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return {"min": most, "max": least, "mul": 1, "and": -1 if least else most}.get(operation, 0)


def collect(operation, span, x, teams):
    """Combines the values of the work-items that have the same team, and gives 0 to those of team -1."""
    result = np.zeros_like(x)
    for team in set(teams) - {-1}:
        values = np.insert(x[teams == team], 0, identity(operation, x.dtype))
        running = OPERATIONS[operation].accumulate(values, dtype=x.dtype)
        result[teams == team] = {"reduce": running[-1], "scan_inclusive": running[1:]}.get(span, running[:-1])
    return result


class SubGroups:
    """How the device divides two work-groups of GROUP work-items."""

    def __init__(self, run):
        size = np.zeros(1, np.uint32)
        source = "kernel void k(global uint *size) { *size = get_max_sub_group_size(); }"
        run(source, (GROUP,), (GROUP,), size, options=STANDARD)
        self.whole = int(size[0])
        self.index = np.arange(2 * GROUP)
        self.lane = self.index % GROUP % self.whole
        self.first = self.index - self.lane
        self.size = np.bincount(self.first)[self.first]


@pytest.fixture
def sub(run):
    return SubGroups(run)


def test_sub_group_ids_and_masks(run, sub):
    own, everyone = 1 << sub.lane, 2**sub.whole - 1
    expected = {
        "get_sub_group_local_id()": sub.lane,
        "get_sub_group_id()": sub.index % GROUP // sub.whole,
        "get_sub_group_size()": sub.size,
        "get_num_sub_groups()": np.full(2 * GROUP, -(-GROUP // sub.whole)),
        "get_sub_group_eq_mask().x": own,
        "get_sub_group_lt_mask().x": own - 1,
        "get_sub_group_le_mask().x": 2 * own - 1,
        "get_sub_group_gt_mask().x": everyone & -2 * own,
        "get_sub_group_ge_mask().x": everyone & -own,
    }
    check(run, {}, {key: array.astype(np.uint32) for key, array in expected.items()}, group=GROUP)


@pytest.mark.parametrize("name", ["char", "ushort", "int", "ulong", "half", "float", "double"])
def test_sub_group_reductions_and_scans(run, sub, name):
    x = operands(name, 2 * GROUP)
    operations = ["add", "min", "max"]
    expected = {f"sub_group_{span}_{op}(x)": collect(op, span, x, sub.first) for op in operations for span in SPANS}
    check(run, {"x": x}, expected, group=GROUP)


@pytest.mark.parametrize("name", ["uchar", "long", "float"])
def test_reductions_and_scans_of_those_who_take_a_branch(run, sub, name):
    x = operands(name, 2 * GROUP)
    here = (np.random.default_rng(2).random(2 * GROUP) < 0.5).astype(np.int32)
    teams, clusters = np.where(here, sub.first, -1), np.where(here, sub.index - sub.lane % 4, -1)
    expected = {}
    for op in list(OPERATIONS)[: 4 if name in FLOATS else None]:
        expected |= {f"here ? sub_group_non_uniform_{span}_{op}(x) : 0": collect(op, span, x, teams) for span in SPANS}
        expected[f"here ? sub_group_clustered_reduce_{op}(x, 4) : 0"] = collect(op, "reduce", x, clusters)
    check(run, {"x": x, "here": here}, expected, group=GROUP)


def test_votes_and_ballots(run, sub):
    rng = np.random.default_rng(1)
    here, vote = (rng.random(2 * GROUP) < 0.6).astype(np.int32), rng.integers(0, 2, 2 * GROUP, np.int32)
    vote[: sub.whole] = 1
    teams = np.where(here, sub.first, -1)
    expected = {
        "sub_group_elect()": collect("add", "scan_inclusive", here, teams) == 1,
        "sub_group_broadcast_first((int)i)": collect("min", "reduce", sub.index, teams),
        "sub_group_non_uniform_all(vote * 2)": collect("min", "reduce", vote, teams),
        "sub_group_non_uniform_any(vote * 2)": collect("max", "reduce", vote, teams),
        "sub_group_non_uniform_all_equal(vote)": collect("min", "reduce", vote, teams)
        == collect("max", "reduce", vote, teams),
        "sub_group_ballot(vote).x": collect("or", "reduce", vote << sub.lane, teams),
        "sub_group_inverse_ballot(sub_group_ballot(vote))": vote,
        "sub_group_ballot_bit_count(sub_group_ballot(vote))": collect("add", "reduce", vote, teams),
        "sub_group_ballot_exclusive_scan(sub_group_ballot(vote))": collect("add", "scan_exclusive", vote, teams),
        "sub_group_ballot_find_msb(sub_group_ballot(1))": collect("max", "reduce", sub.lane, teams),
    }
    for op in ["and", "or", "xor"]:
        for span in SPANS:
            expected[f"sub_group_non_uniform_{span}_logical_{op}(vote * 2)"] = collect(op, span, vote, teams) & 1
    expected = {f"here ? {key} : 0": (array * here).astype(np.int32) for key, array in expected.items()}
    check(run, {"here": here, "vote": vote}, expected, group=GROUP)


@pytest.mark.parametrize("name", ["char", "half", "float", "long"])
def test_sub_group_shuffles(run, sub, name):
    x = samples(name, 2 * GROUP, 1)
    wanted = np.random.default_rng(2).integers(0, sub.size).astype(np.uint32)
    inputs, expected = {"x": x, "wanted": wanted}, {}
    lanes = {
        "sub_group_broadcast(x, 2)": np.full(2 * GROUP, 2),
        "sub_group_shuffle(x, wanted)": wanted,
        "sub_group_shuffle_xor(x, 1)": sub.lane ^ 1,
        "sub_group_shuffle_up(x, 2)": sub.lane - 2,
        "sub_group_shuffle_down(x, 1)": sub.lane + 1,
        "sub_group_rotate(x, -3)": (sub.lane - 3) % sub.whole,
        "sub_group_clustered_rotate(x, 5, 4)": sub.lane // 4 * 4 + (sub.lane + 5) % 4,
    }
    for k, (call, lane) in enumerate(lanes.items()):
        exists = (lane >= 0) & (lane < sub.size)
        inputs[f"exists{k}"] = exists.astype(f"i{x.itemsize}")
        expected[f"select(x, {call}, exists{k})"] = x[np.where(exists, sub.first + lane, sub.index)]
    check(run, inputs, expected, group=GROUP)


@pytest.mark.parametrize("name, group", [("int", 1), ("ulong", GROUP), ("half", 3), ("float", 256), ("uint", None)])
def test_work_group_functions(run, ctx, name, group):
    group = group or ctx.devices[0].max_work_group_size - 1
    x = operands(name, 2 * group)
    teams = np.arange(2 * group) // group
    expected = {f"work_group_broadcast(x, {group // 2})": x[teams * group + group // 2]}
    for op in ["add", "max", "mul" if name in FLOATS else "xor"]:
        expected |= {f"work_group_{span}_{op}(x)": collect(op, span, x, teams) for span in SPANS}
    expected["work_group_any(2 * (i == 0)) != 0"] = (teams == 0).astype(np.int32)
    expected["work_group_all(2 * (i != 0)) != 0"] = (teams == 1).astype(np.int32)
    check(run, {"x": x}, expected, group=group)


DETOURS = {
    "loop": "for (uint i = 0; i < me % 7; i++) atomic_add(count, atomic_inc(count + 1));",
    "retry": "uint seen; do seen = count[me & 1]; while (atomic_cmpxchg(count + (me & 1), seen, seen + 1) != seen);",
    "calls": """
        switch (x % 4) {
            case 1: x += detour(count, me + 1); break;
            default: atomic_inc(count + 2);
            case 2: for (uint i = 0; i <= me % 3; i++) x += detour(count, me + i);
        }
        x += detour(count, me);""",
}


@pytest.mark.parametrize("detour", DETOURS)
def test_work_items_that_went_different_ways_meet_again(run, sub, detour):
    source = f"""
    __attribute__((noinline)) uint detour(volatile global uint *count, uint me) {{
        switch (me % 5) {{
            default: atomic_add(count, rotate(atomic_inc(count + 1), 9u));
            case 2: me *= count[3];
            case 1: if (me > 1000) atomic_inc(count + 2);
        }}
        return count[3];
    }}
    kernel void k(global const uint *in, global uint4 *out, volatile global uint *count) {{
        uint me = get_global_id(0), x = in[me];
        {DETOURS[detour]}
        out[me].x = sub_group_shuffle(x, 0);
        out[me].y = sub_group_non_uniform_reduce_add(x);
        out[me].z = sub_group_scan_inclusive_add(x);
        out[me].w = work_group_scan_exclusive_add(x);
    }}"""
    x, out = samples("uint", 2 * GROUP, 1), np.zeros((2 * GROUP, 4), np.uint32)
    run(source, (2 * GROUP,), (GROUP,), x, out, np.zeros(4, np.uint32), options=STANDARD)
    sums = [("reduce", sub.first), ("scan_inclusive", sub.first), ("scan_exclusive", sub.index // GROUP)]
    np.testing.assert_array_equal(out.T, [x[sub.first], *(collect("add", span, x, teams) for span, teams in sums)])
