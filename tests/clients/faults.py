"""Holds what `OCHRE_CHECK` reports while a client runs against the faults that the client is known to have."""

import json
from fnmatch import fnmatchcase
from pathlib import Path

COUNT_WIDTH = 20


def known_faults(client: str) -> list[list[str]]:
    """Each is a list of kinds, with commas between, and a pattern of tests."""
    lines = Path(__file__).with_name("faults.txt").read_text().splitlines()
    rows = (line.split("#")[0].strip().split(None, 2) for line in lines)
    return [row[1:] for row in rows if row and row[0] == client]


def read_faults(folder: Path) -> list[dict]:
    """Those of all processes so far, in their order."""
    lines = (line for path in sorted(folder.glob("*.check")) for line in path.read_text().splitlines())
    reports = (json.loads(line[COUNT_WIDTH:]) for line in lines)
    return [report for report in reports if report["severity"] == "error"]


def unexpected(faults: list[dict], test: str, known: list[list[str]]) -> str:
    kinds = {kind for kinds, pattern in known if fnmatchcase(test, pattern) for kind in kinds.split(",")}
    return "\n".join(json.dumps(fault) for fault in faults if fault["kind"] not in kinds)
