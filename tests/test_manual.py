"""The manual: its tutorial is followed, and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import DEVICE, ROOT, not_emulated

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# The library has been built, and may be the only thing that was brought to this machine.
BUILT = 'make() { command make --old-file=all "$@"; }'


def pattern_of(line):
    """Measured figures differ from run to run, and `...` stands for any text."""
    words = re.sub(r"[\d.]+ ?([mun]?s|%|[kMG]B(/s)?)(?!\w)", "...", line).split()
    return r"\s*".join(re.escape(word).replace(r"\.\.\.", ".*") for word in words)


def apply(diff, path):
    before, after = ("".join(line[1:] for line in diff.splitlines(True) if line[0] != other) for other in "+-")
    assert path.read_text().count(before) == 1
    path.write_text(path.read_text().replace(before, after))


@pytest.mark.skipif(DEVICE != "cpu" or not shutil.which("cc"), reason="it shows the CPU's reports, and compiles C")
@not_emulated("the commands `cc` and `python` are the host's")
@pytest.mark.time_limit(300)
def test_the_tutorial_does_what_it_says(tmp_path):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OCL_ICD_")}
    environment |= {"HOME": str(tmp_path), "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    settings, commands = [BUILT], 0
    for language, block in BLOCK.findall((ROOT / "docs/tutorial.md").read_text()):
        if language == "diff":
            apply(block, tmp_path / "tutorial/total.cl")
        elif language == "c":
            assert block in (ROOT / "examples/tutorial/total.cl").read_text()
        for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n|\n)*)", block, re.MULTILINE):
            script = "\n".join([*settings, "exec 2>&1", command])
            done = subprocess.run(["bash", "-c", script], cwd=ROOT, env=environment, capture_output=True, text=True)
            for line in shown.splitlines():
                assert re.search(pattern_of(line), done.stdout), f"{command} does not print: {line}\n{done.stdout}"
            assert (done.returncode != 0) == bool(re.search(r"error|[1-9]\d* faults? ", shown)), done.stdout
            settings += [command] * command.startswith(("cd ", "export "))
            commands += 1
    assert commands >= 10


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_to_pages_and_headings():
    broken = []
    for page in PAGES:
        prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text()))
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []
