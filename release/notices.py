"""Collects the licences of what is linked into Ochre, from the copies that the build used."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

LICENSE_FILE = re.compile(r"licen[cs]e|copying|copyright|notice|unlicense", re.IGNORECASE)
RULE = "=" * 100
RUST_NOTICES = "rust-standard-library.html"


class Part(NamedTuple):
    title: str
    files: list[Path]


def output(*command: str, cwd: Path) -> str:
    return subprocess.run(command, cwd=cwd, stdout=subprocess.PIPE, text=True, check=True).stdout


def crates(root: Path, shipped: list[str], processor: str) -> Iterator[Part]:
    """Macros and build scripts leave no code of their own in the programs."""
    platform = f"{processor}-unknown-linux-gnu"
    tree = ["cargo", "tree", "--locked", "--edges=normal,no-proc-macro", "--prefix=none", f"--target={platform}"]
    lines = output(*tree, *(f"--package={name}" for name in shipped), cwd=root).splitlines()
    linked = {tuple(line.split()[:2]) for line in lines}
    metadata = output("cargo", "metadata", "--locked", "--format-version=1", f"--filter-platform={platform}", cwd=root)
    for package in json.loads(metadata)["packages"]:
        if package["source"] and (package["name"], f"v{package['version']}") in linked:
            folder = Path(package["manifest_path"]).parent
            files = sorted(path for path in folder.iterdir() if LICENSE_FILE.match(path.name) and path.is_file())
            authors = f", by {', '.join(package['authors'])}" if package["authors"] and not files else ""
            yield Part(f"{package['name']} {package['version']} ({package['license']}){authors}", files)


def conda_license(prefix: Path, package: str) -> list[Path]:
    (record,) = prefix.glob(f"conda-meta/{package}-[0-9]*.json")
    folder = Path(json.loads(record.read_text())["extracted_package_dir"], "info/licenses")
    if not folder.is_dir():
        raise SystemExit(f"the licence of {package} has left conda's cache; remove {prefix} and try again")
    return sorted(path for path in folder.rglob("*") if path.is_file())


def native_libraries() -> Iterator[Part]:
    prefix = Path(os.environ["LLVM_SYS_221_PREFIX"])
    llvm = "LLVM 22 (Apache-2.0 WITH LLVM-exception)"
    cxx = "The GNU C++ library (GPL-3.0-or-later WITH GCC-exception-3.1)"
    if not (prefix / "conda-meta").is_dir():
        # The system's LLVM leaves zlib and Zstandard as shared libraries.
        places = [Path("/usr/share/doc/llvm-22-dev/copyright"), prefix / "include/llvm/Support/LICENSE.TXT"]
        yield Part(llvm, [path for path in places if path.is_file()])
        yield Part(cxx, [])
        return
    yield Part(llvm, conda_license(prefix, "llvmdev"))
    yield Part("zlib (Zlib)", conda_license(prefix, "zlib"))
    yield Part("Zstandard (BSD-3-Clause)", conda_license(prefix, "zstd-static"))
    exception = prefix / "share/licenses/libstdc++/RUNTIME.LIBRARY.EXCEPTION"
    yield Part(cxx, [exception])


def write(folder: Path, root: Path, shipped: list[str], processor: str) -> None:
    rust = "The Rust standard library (MIT OR Apache-2.0)"
    page = Path(output("rustc", "--print=sysroot", cwd=root).strip(), "share/doc/rust/COPYRIGHT-library.html")
    if page.is_file():
        shutil.copyfile(page, folder / RUST_NOTICES)
        rust += f"; its notices are in {RUST_NOTICES}"
    parts = [*native_libraries(), Part(rust, []), *crates(root, shipped, processor)]
    users: dict[str, list[str]] = {}
    for part in parts:
        for file in part.files:
            users.setdefault(file.read_text("utf-8", "replace").strip(), []).append(part.title)
    sections = ["Ochre's programs contain the following work of others.", "\n".join(part.title for part in parts)]
    sections += ["\n".join([RULE, *titles, RULE, "", text]) for text, titles in users.items()]
    (folder / "THIRD-PARTY.txt").write_text("\n\n".join(sections) + "\n", "utf-8")
