"""Installs each package outside the checkout, runs an example on it, and removes it.

OCHRE_TEST_PACKAGES names the folder of packages. OCHRE_TEST_PORTABLE=1 says that they came from `make dist`.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pyopencl
import pytest
from conftest import BUILT, LIBRARY, PROCESSOR, ROOT

PACKAGES = Path(os.environ.get("OCHRE_TEST_PACKAGES", BUILT / "packages")).absolute()
EXAMPLE = BUILT / "examples/first_gpu"
SCRIPT = """
import numpy as np, pyopencl as cl, pyopencl.array
ochre = next(platform for platform in cl.get_platforms() if platform.name == "Ochre")
queue = cl.CommandQueue(cl.Context(ochre.get_devices()[:1]))
assert (3 * cl.array.arange(queue, 100, dtype=np.int32) + 1).get().tolist() == list(range(1, 300, 3))
print(*(platform.name for platform in cl.get_platforms()))
"""
portable = pytest.mark.skipif(not os.environ.get("OCHRE_TEST_PORTABLE"), reason="for `make test-dist`")
slow = pytest.mark.time_limit(600)


def package(pattern):
    (path,) = PACKAGES.glob(pattern)
    return path


@pytest.fixture
def shell(tmp_path):
    """Runs a command with no variable but HOME, and nothing on the PATH."""
    kept = {name: os.environ[name] for name in ("LD_LIBRARY_PATH", "QEMU_CPU", "QEMU_LD_PREFIX") if name in os.environ}

    def run(*words, **variables):
        environment = {"HOME": str(tmp_path), "PATH": "/nowhere", **kept}
        done = subprocess.run(words, cwd=tmp_path, env=environment | variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def files_under(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if not path.is_dir() and path.suffix != ".pyc"}


def check_prefix(prefix, shell, tmp_path):
    assert str(prefix / "lib/libochre.so") in shell(prefix / "bin/ochre", "info")
    shell(prefix / "bin/ochre", "run", shutil.copy(EXAMPLE, tmp_path))
    assert "doctor" in (prefix / "share/bash-completion/completions/ochre").read_text()


def check_notices(text):
    for part in ("LLVM 22", "Rust standard library", "blake3", "clap_complete", "Permission is hereby granted"):
        assert part in text


def check_pip(requirement, shell, tmp_path):
    environment = tmp_path / "new environment"
    subprocess.run([Path(sys.executable).resolve(), "-m", "venv", "--without-pip", environment], check=True)
    python, ochre = environment / "bin/python", environment / "bin/ochre"

    def pip(*words):
        subprocess.run([sys.executable, "-m", "pip", "--python", python, "--quiet", *words], check=True)

    pip("install", "--no-compile", f"pyopencl=={pyopencl.VERSION_TEXT}", f"numpy=={np.__version__}")
    before = files_under(environment)
    pip("install", requirement)
    assert "Ochre" in shell(python, "-c", SCRIPT).split()
    assert shell(ochre, "run", python, "-c", SCRIPT) == "Ochre\n"
    shell(ochre, "run", shutil.copy(EXAMPLE, tmp_path))
    assert re.search(r"ok +PyOpenCL's loader .* lists .*Ochre", shell(ochre, "doctor"))
    status = shell(ochre, "run", shutil.which("cat"), "/proc/self/status")
    assert (
        re.search(r"SigIgn:.*", status)[0]
        == re.search(r"SigIgn:.*", shell(shutil.which("cat"), "/proc/self/status"))[0]
    )

    # The system's folder is read as well. A second copy of Ochre stands for another driver there.
    vendors = tmp_path / "vendors"
    shell(ochre, "install", "--vendors", vendors)
    assert shell(python, "-c", SCRIPT, OPENCL_VENDOR_PATH=str(vendors)) == "Ochre\n"
    (vendors / "ochre.icd").write_text(f"{LIBRARY}\n")
    assert shell(python, "-c", SCRIPT, OPENCL_VENDOR_PATH=str(vendors)) == "Ochre Ochre\n"

    (record,) = environment.glob("lib/*/site-packages/ochre_opencl-*/WHEEL")
    tag = re.search(r"Tag: (.*)", record.read_text())[1]
    pip("uninstall", "--yes", "ochre-opencl")
    assert files_under(environment) == before and not list(environment.glob("lib/*/site-packages/ochre*"))
    return tag


@slow
def test_wheel(shell, tmp_path):
    wheel = package("*.whl")
    assert wheel.stat().st_size < 40e6
    check_notices(zipfile.ZipFile(wheel).read("ochre_opencl/licenses/THIRD-PARTY.txt").decode())
    assert wheel.name.endswith(f"-{check_pip(wheel, shell, tmp_path)}.whl")


def test_tarball(shell, tmp_path):
    subprocess.run(["tar", "-xf", package("*.tar.gz"), "-C", tmp_path], check=True)
    (prefix,) = tmp_path.glob("ochre-*")
    check_prefix(prefix, shell, tmp_path)
    check_notices((prefix / "share/doc/ochre/THIRD-PARTY.txt").read_text())


@pytest.mark.skipif(not shutil.which("dpkg"), reason="needs dpkg")
def test_deb(shell, tmp_path):
    root, database = tmp_path / "root", tmp_path / "root/var/lib/dpkg"
    (database / "updates").mkdir(parents=True)
    (database / "status").touch()
    forced = "--force-depends,not-root,bad-path,architecture"
    dpkg = ["dpkg", f"--root={root}", f"--log={tmp_path}/log", forced, "--path-include=*"]
    subprocess.run([*dpkg, "--install", package("*.deb")], check=True)
    assert (root / "etc/OpenCL/vendors/ochre.icd").read_text() == "/usr/lib/libochre.so\n"
    check_prefix(root / "usr", shell, tmp_path)
    check_notices((root / "usr/share/doc/ochre-opencl/copyright").read_text())
    subprocess.run([*dpkg, "--remove", "ochre-opencl"], check=True)
    assert {path.parts[0] for path in files_under(root)} == {"var"}


@pytest.mark.parametrize("is_staged", [True, False])
def test_make_install(shell, tmp_path, is_staged):
    top = tmp_path / "top folder"
    prefix, vendors = (Path("/opt/ochre"), Path("/etc/OpenCL/vendors")) if is_staged else (top / "prefix", top / "icd")
    settings = [f"PREFIX={prefix}", f"DESTDIR={top}" if is_staged else f"VENDORS={vendors}", f"OUT={LIBRARY.parent}"]
    subprocess.run(["make", "-C", ROOT, "--old-file=all", "install", *settings], check=True)
    (icd,) = top.rglob("ochre.icd")
    assert icd.read_text() == f"{prefix}/lib/libochre.so\n" and str(icd.parent).endswith(str(vendors))
    check_prefix(top / "opt/ochre" if is_staged else prefix, shell, tmp_path)
    if not is_staged:
        assert shell(sys.executable, "-c", SCRIPT, OCL_ICD_VENDORS=f"{vendors}/") == "Ochre\n"
    subprocess.run(["make", "-C", ROOT, "uninstall", *settings], check=True)
    assert files_under(top) == set()


@portable
def test_auditwheel_agrees_with_the_tag():
    wheel = package(f"*-manylinux_2_28_{PROCESSOR}.whl")
    report = json.loads(subprocess.check_output(["auditwheel", "show", "--json", wheel]))
    assert int(re.fullmatch(rf"manylinux_2_(\d+)_{PROCESSOR}", report["overall_tag"])[1]) <= 28
    assert not report["external_libs"]


@portable
def test_the_programs_hold_no_path_of_the_machine_that_built_them():
    with zipfile.ZipFile(package("*.whl")) as wheel:
        for name in wheel.namelist():
            for path in (ROOT, os.environ["LLVM_SYS_221_PREFIX"], Path.home() / ".cargo"):
                assert os.fsencode(path) + b"/" not in wheel.read(name), (name, path)


@portable
def test_a_system_with_only_glibc_2_28_and_a_loader_is_enough(tmp_path):
    toolchain = Path(os.environ["LLVM_SYS_221_PREFIX"])
    for folder in ("lib", "lib64", "etc/OpenCL/vendors"):
        (tmp_path / folder).mkdir(parents=True)
    for name in ("libc.so.6", "libdl.so.2", "libm.so.6", "libpthread.so.0", "librt.so.1"):
        shutil.copy(toolchain / f"{PROCESSOR}-conda-linux-gnu/sysroot/lib64" / name, tmp_path / "lib64")
    linker = Path({"x86_64": "lib64/ld-linux-x86-64.so.2", "aarch64": "lib/ld-linux-aarch64.so.1"}[PROCESSOR])
    shutil.copy(toolchain / f"{PROCESSOR}-conda-linux-gnu/sysroot/lib64" / linker.name, tmp_path / linker)
    for name in ("libgcc_s.so.1", "libOpenCL.so.1"):
        shutil.copy(toolchain / "lib" / name, tmp_path / "lib64")
    subprocess.run(["tar", "-xf", package("*.tar.gz"), "-C", tmp_path, "--strip-components=1"], check=True)
    (tmp_path / "etc/OpenCL/vendors/ochre.icd").write_text("/lib/libochre.so\n")
    compiler = [toolchain / f"bin/{PROCESSOR}-conda-linux-gnu-gcc", f"-I{toolchain}/include", f"-L{toolchain}/lib"]
    subprocess.run([*compiler, ROOT / "examples/binaries.c", "-lOpenCL", "-lm", "-o", tmp_path / "example"], check=True)
    inside = [shutil.which("unshare"), "--map-root-user", f"--root={tmp_path}"]
    subprocess.run([*inside, "/example"], env={"OCL_ICD_VENDORS": "/etc/OpenCL/vendors"}, check=True)
    assert subprocess.check_output([*inside, "/bin/ochre", "--version"], env={}).startswith(b"ochre ")


@portable
@pytest.mark.time_limit(7200)
def test_pip_builds_the_same_from_git(shell, tmp_path, monkeypatch):
    """This builds the last commit."""
    monkeypatch.setenv("OCHRE_TOOLS", str(Path(os.environ["LLVM_SYS_221_PREFIX"]).parent))
    monkeypatch.delenv("OCHRE_PREPARED", raising=False)
    assert check_pip(f"git+{ROOT.as_uri()}", shell, tmp_path) == f"py3-none-manylinux_2_28_{PROCESSOR}"
