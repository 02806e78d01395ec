"""With one lane, the components of the source's wide vectors become vectors again."""

import os
import subprocess

import pytest
from conftest import LIBRARY


@pytest.mark.parametrize(
    "width, disabled, vector",
    [(16, "", "i32x16"), (8, "", "i32x8"), (2, "", None), (16, "components", None)],
    ids=["sixteen", "eight", "too narrow", "switched off"],
)
def test_only_wide_vectors_are_packed(tmp_path, width, disabled, vector):
    path = tmp_path / "k.cl"
    path.write_text(f"kernel void k(global uint{width} *a) {{ a[get_global_id(0)] *= a[get_global_id(0)] + 7; }}")
    environment = {**os.environ, "OCHRE_SCHEDULE": "lanes=1 tiles=plain", "OCHRE_DISABLE": disabled}
    command = [LIBRARY.with_name("ochre"), "compile", path, "--emit", "simd"]
    text = subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout
    if vector:
        assert f"{vector} = mul" in text and "i32 = mul" not in text
    else:
        assert "i32x" not in text and text.count("i32 = mul") == width


def test_a_tile_of_single_work_items_keeps_the_vectors_of_each(tmp_path):
    path = tmp_path / "k.cl"
    path.write_text("""kernel void k(global uint8 *a, global int *found) {
        uint8 x = a[get_global_id(0)] * a[get_global_id(0) + 64];
        found[get_global_id(0)] = any(x == 5);
    }""")
    environment = {**os.environ, "OCHRE_SCHEDULE": "lanes=1 tiles=4x1"}
    command = [LIBRARY.with_name("ochre"), "compile", path, "--emit", "simd"]
    text = subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout
    assert text.count("i32x8 = mul") >= 4 and "insert" not in text
