#!/usr/bin/env python3
"""Makes the wheel, the .deb and the tarball from a folder that prepare.py has filled."""

import argparse
import gzip
import hashlib
import io
import os
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from pathlib import Path

import needs

ROOT = Path(__file__).resolve().parent.parent
VERSION = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
DEBIAN_PACKAGES = {
    "libffi.so.8": "libffi8",
    "libgcc_s.so.1": "libgcc-s1 | libgcc1",
    "libz.so.1": "zlib1g",
    "libzstd.so.1": "libzstd1",
}
DEBIAN_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
CONTROL = """\
Package: ochre-opencl
Version: {version}
Architecture: {architecture}
Maintainer: The Ochre project
Installed-Size: {kilobytes}
Depends: {depends}
Provides: opencl-icd
Section: libs
Priority: optional
Description: OpenCL driver for CPUs and NVIDIA GPUs
 Ochre has its own compiler, and needs no LLVM, linker or CUDA toolkit.
 This package has the driver and the ochre command.
"""


def place(prepared: Path, **variables: str) -> None:
    subprocess.run([ROOT / "release/place", "install", prepared], env=os.environ | variables, check=True)


def archive(folder: Path, name: str) -> bytes:
    """A folder as a .tar.gz, with everything in it belonging to root."""

    def neutral(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        entry.uid = entry.gid = 0
        entry.uname = entry.gname = "root"
        entry.mode = 0o755 if entry.mode & 0o100 else 0o644
        entry.mtime = int(os.environ.get("SOURCE_DATE_EPOCH", entry.mtime))
        return entry

    plain = io.BytesIO()
    with tarfile.open(fileobj=plain, mode="w", format=tarfile.GNU_FORMAT) as tar:
        tar.add(folder, name, filter=neutral)
    return gzip.compress(plain.getvalue(), compresslevel=6, mtime=0)


def make_wheel(prepared: Path, out: Path) -> None:
    command = [sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={out}"]
    subprocess.run(command, cwd=ROOT, env=os.environ | {"OCHRE_PREPARED": str(prepared)}, check=True)


def make_tarball(prepared: Path, out: Path, scratch: Path) -> Path:
    name = f"ochre-{VERSION}-linux-{needs.of(prepared).processor}"
    place(prepared, DESTDIR="", PREFIX=str(scratch / name), VENDORS="")
    path = out / f"{name}.tar.gz"
    path.write_bytes(archive(scratch / name, name))
    return path


def make_deb(prepared: Path, out: Path, scratch: Path) -> Path:
    data, control = scratch / "data", scratch / "control"
    place(prepared, DESTDIR=str(data), PREFIX="/usr", VENDORS="/etc/OpenCL/vendors")
    documents = (data / "usr/share/doc/ochre").rename(data / "usr/share/doc/ochre-opencl")
    (documents / "copyright").write_bytes(
        b"\n".join((documents / it).read_bytes() for it in ("LICENSE", "THIRD-PARTY.txt"))
    )

    needed = needs.of(prepared)
    if unknown := needed.libraries - DEBIAN_PACKAGES.keys():
        raise SystemExit(f"the programs need {', '.join(sorted(unknown))}, for which no Debian package is listed")
    depends = [f"libc6 (>= 2.{needed.glibc})", *sorted(DEBIAN_PACKAGES[name] for name in needed.libraries)]
    depends.append("ocl-icd-libopencl1 | libopencl1")
    files = sorted(path for path in data.rglob("*") if path.is_file())
    kilobytes = sum(path.stat().st_size // 1024 + 1 for path in files)
    sums = (
        f"{hashlib.md5(it.read_bytes(), usedforsecurity=False).hexdigest()}  {it.relative_to(data)}\n" for it in files
    )
    control.mkdir()
    architecture = DEBIAN_ARCHITECTURES[needed.processor]
    text = CONTROL.format(version=VERSION, architecture=architecture, kilobytes=kilobytes, depends=", ".join(depends))
    (control / "control").write_text(text)
    (control / "md5sums").write_text("".join(sums))

    # dpkg-deb would not be there on other distributions, and the outer layer is only an `ar` archive.
    members = {"debian-binary": b"2.0\n", "control.tar.gz": archive(control, "."), "data.tar.gz": archive(data, ".")}
    for name, contents in members.items():
        (scratch / name).write_bytes(contents)
    path = out / f"ochre-opencl_{VERSION}_{architecture}.deb"
    subprocess.run(["ar", "rcD", path, *members], cwd=scratch, check=True)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prepared", type=Path)
    parser.add_argument("out", type=Path, help="where the packages go, in place of Ochre's earlier ones")
    arguments = parser.parse_args()
    prepared, out = arguments.prepared.absolute(), arguments.out.absolute()
    out.mkdir(parents=True, exist_ok=True)
    for pattern in ("ochre_opencl-*.whl", "ochre-opencl_*.deb", "ochre-*-linux-*.tar.gz"):
        for earlier in out.glob(pattern):
            earlier.unlink()
    make_wheel(prepared, out)
    with tempfile.TemporaryDirectory() as scratch:
        print(make_deb(prepared, out, Path(scratch)))
        print(make_tarball(prepared, out, Path(scratch)))


if __name__ == "__main__":
    main()
