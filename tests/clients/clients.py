#!/usr/bin/env python3
"""Run programs that people use on an OpenCL driver, and check their results.

    tests/clients/clients.py target/release/libochre.so --only piglit-api,ffmpeg

Each client is installed on first use (Debian packages need root), sees no other driver, and starts with empty
caches. A client that passes without launching a kernel on the driver fails. Tests in disputed.txt are skipped.
"""

import hashlib
import os
import re
import shutil
import signal
import sys
from base64 import b64encode
from pathlib import Path

import install
from core import FAILED, HERE, PASSED, PYOPENCL, PYTEST, SKIPPED, Run, main, verdict

PIGLIT = Path(f"/usr/lib/{os.uname().machine}-linux-gnu/piglit")


def clinfo(run: Run):
    install.apt("clinfo")

    def check(test: str):
        code, output = run.command(*test.split())
        if test.endswith("--list"):
            return verdict(code == 0 and output.count("Platform #") == 1 and "Device #0" in output, output)
        errors = re.findall(r".*(?:: error -?\d+|<error|size mismatch|CL_INVALID_|Invalid ).*", output)
        return verdict(
            code == 0 and not errors and re.search("Device Name|CL_DEVICE_NAME", output), "\n".join(errors) or output
        )

    return run.each(("clinfo --list", "clinfo", "clinfo --raw"), check)


clinfo.launches_kernels = False


def piglit(run: Run, *patterns: str):
    install.apt("piglit")
    files = {str(path.relative_to(PIGLIT)) for pattern in patterns for path in PIGLIT.glob(pattern)}

    def check(test: str):
        program = [PIGLIT / test] if test.startswith("bin/") else [PIGLIT / "bin/cl-program-tester", test]
        code, output = run.command(*program, cwd=PIGLIT)
        result = re.findall(r'PIGLIT: {"result": "(\w+)"', output)
        if code or "Could not get number of" in output:  # piglit calls a missing platform a skip
            return FAILED, output
        return {"pass": PASSED, "warn": PASSED, "skip": SKIPPED}.get("".join(result[-1:]), FAILED), output

    return run.each(sorted(files - {"bin/cl-program-tester"}), check, at_once=2)


def piglit_api(run: Run):
    return piglit(run, "bin/cl-api-*", "bin/cl-custom-*", "bin/cl-program-*")


def piglit_programs(run: Run):
    return piglit(run, "tests/cl/program/**/*.cl", "tests/cl/program/**/*.program_test")


def piglit_builtins(run: Run):
    return piglit(run, "generated_tests/cl/**/*.cl", "generated_tests/cl/**/*.program_test")


def pyopencl(run: Run):
    """All of the API tests, and a fixed part of those that build many kernels."""
    install.pip(*PYTEST, *PYOPENCL)
    tests = install.sdist(PYOPENCL[0]) / "test"
    parts = {"wrapper": 1, "enqueue_copy": 1, "arrays_in_structs": 1, "array": 4, "clmath": 4, "clrandom": 4}
    for name, every in (parts | {"algorithm": 6}).items():
        yield from run.pytest(tests, tests / f"test_{name}.py", every=every, PYOPENCL_TEST="0:0")


def clblast(run: Run):
    """CLBlast's own comparisons with the reference BLAS; each routine is tried in every precision."""
    install.apt("clblast-tests")

    def check(routine: str):
        code, output = run.command(f"clblast_test_{routine}", "-q")
        passed, failed = (sum(map(int, re.findall(rf"(\d+) test\(s\) {word}", output))) for word in (PASSED, FAILED))
        unbuilt = output.count("[35m\\") - output.count("OpenCL-kernel compilation error")  # counted as skips
        return verdict(code == 0 and passed and not failed and unbuilt <= 0, re.sub(r"\x1b\[\d+m", "", output))

    routines = "xaxpy xscal xdot xnrm2 xasum xgemv xger xspr xtrsv xgemm xsyrk xomatcopy"
    return run.each(routines.split(), check)


def hashcat(run: Run):
    """Recovers passwords from hashes made here, and must leave alone the one that is not among the candidates."""
    install.apt("libminizip1", "libxxhash0")
    root, home = install.unpacked_debs("hashcat", "hashcat-data"), run.folder / "hashcat"
    home.mkdir()
    shutil.copy(root / "usr/bin/hashcat", home)  # it keeps its kernel cache beside itself
    for entry in (root / "usr/share/hashcat").iterdir():
        (home / entry.name).symlink_to(entry)
    (home / "words").write_text("".join(f"pass{number:04}\n" for number in range(3000)))
    (home / "stems").write_text("".join(f"{number:04}\n" for number in range(3000)))
    (home / "rule").write_text(":\nr\n^s^s^a^p\n")
    passwords, salt = {"pass0000", "pass1234", "pass2999"}, b"sodium chloride"

    def digest(name: str):
        return lambda password: hashlib.new(name, password).hexdigest()

    def salted(prefix: str, derive):
        return lambda password: f"{prefix}:{b64encode(salt).decode()}:{b64encode(derive(password)).decode()}"

    pbkdf2 = salted("sha256:1000", lambda password: hashlib.pbkdf2_hmac("sha256", password, salt, 1000))
    scrypt = salted("SCRYPT:1024:1:1", lambda password: hashlib.scrypt(password, salt=salt, n=1024, r=1, p=1, dklen=32))
    attacks = {
        "md5-mask-optimized": (digest("md5"), "-m 0 -a 3 -O hashes ?lass?d?d?d?d"),
        "sha256-rules": (digest("sha256"), "-m 1400 -a 0 -r rule hashes stems"),
        "sha512-words-optimized": (digest("sha512"), "-m 1700 -a 0 -O hashes words"),
        "pbkdf2-sha256": (pbkdf2, "-m 10900 -a 0 hashes words"),
        "scrypt": (scrypt, "-m 8900 -a 0 hashes words"),
    }

    def check(test: str):
        make, arguments = attacks[test]
        hashes = {password: make(password.encode()) for password in (*passwords, "not a candidate")}
        (home / "hashes").write_text("".join(f"{value}\n" for value in hashes.values()))
        found = home / f"{test}.found"
        found.touch()
        options = "-D 1,2 --force --potfile-disable --restore-disable --hwmon-disable --backend-ignore-cuda"
        code, output = run.command(home / "hashcat", *options.split(), "-o", found, *arguments.split(), cwd=home)
        right = set(found.read_text().splitlines()) == {f"{hashes[password]}:{password}" for password in passwords}
        return verdict(code == 1 and right and "self-test failed" not in output, output)  # 1: all candidates tried

    return run.each(attacks, check)


SHARPEN, UNSHARP = "0 -1 0 -1 5 -1 0 -1 0", "-16 -94 -16 -94 1440 -94 -16 -94 -16:0rdiv=0.001"
FILTERS = {  # pixel format, OpenCL filter, CPU filter, largest difference; [b] is a second picture
    "transpose": ("yuv420p", "transpose_opencl=clock", "transpose=clock", 0),
    "transpose-nv12": ("nv12", "transpose_opencl=cclock", "transpose=cclock", 0),
    "transpose-rgba": ("rgba", "transpose_opencl=clock", "transpose=clock", 0),
    "transpose-16-bit": ("gray16le", "transpose_opencl=clock", "transpose=clock", 0),
    "avgblur": ("gray", "avgblur_opencl=3", "avgblur=3", 2),
    "boxblur": ("gray", "boxblur_opencl=2:1", "boxblur=2:1", 2),
    "convolution": ("gray", f"convolution_opencl={SHARPEN}", f"convolution={SHARPEN}", 1),
    "sobel": ("gray", "sobel_opencl", "sobel", 1),
    "prewitt": ("gray", "prewitt_opencl", "prewitt", 1),
    "erosion": ("gray", "erosion_opencl", "erosion", 0),
    "dilation": ("gray", "dilation_opencl", "dilation", 0),
    "unsharp": ("gray", "unsharp_opencl=3:3:1", f"convolution={UNSHARP}", 1),
    "pad": ("rgba", "pad_opencl=320:256:32:16:red", "pad=320:256:32:16:red", 0),
    "colorkey": ("rgba", "colorkey_opencl=red:0.519615", "colorkey=red:0.3", 0),  # its distances are √3 longer
    "overlay": ("yuv420p", "[b]overlay_opencl=64:32", "[b]overlay=64:32", 0),
}


def ffmpeg(run: Run):
    """Each OpenCL filter against its CPU twin, away from the edges, which the two treat differently."""
    install.apt("ffmpeg")
    frame = run.folder / "frame"

    def render(pixels: str, body: str, upload: str = "", download: str = "", *options: str):
        graph = f"testsrc2=256x192,noise=alls=20:all_seed=1,format={pixels}{upload}[a];"
        if "[b]" in body:
            graph += f"smptebars=96x64,format={pixels}{upload}[b];"
        graph += f"[a]{body}{download},format={pixels},crop=iw-16:ih-16"
        frame.write_bytes(b"")
        code, output = run.command(
            "ffmpeg", "-y", "-v", "warning", *options, "-filter_complex", graph, "-frames:v", 3, "-f", "rawvideo", frame
        )
        return b"" if code else frame.read_bytes(), output

    def check(test: str):
        pixels, on_device, on_cpu, tolerance = FILTERS[test]
        device = ("-init_hw_device", "opencl=cl:0.0", "-filter_hw_device", "cl")
        got, output = render(pixels, on_device, ",hwupload", ",hwdownload", *device)
        want, reference_output = render(pixels, on_cpu)
        if not want or len(got) != len(want):
            return FAILED, f"{output}\n{reference_output}\n{len(got)} bytes for {len(want)}"
        difference = max(abs(a - b) for a, b in zip(got, want, strict=True))
        return verdict(difference <= tolerance, f"{output}\ndiffers from the CPU filter by up to {difference}")

    return run.each(FILTERS, check)


def opencv(run: Run):
    install.pip(*PYTEST, "opencv-python-headless==5.1.0.95")
    settings = {"OPENCV_OPENCL_DEVICE": ":ALL:0", "OPENCV_OPENCL_RAISE_ERROR": 1}
    return run.pytest(HERE, HERE / "check_opencv.py", must_launch=True, **settings)


def tinygrad(run: Run):
    install.pip(*PYTEST, "tinygrad==0.14.0")
    return run.pytest(HERE, HERE / "check_tinygrad.py", must_launch=True, DEV="CL")


ALL_VENDORS = {"SYCL_DEVICE_ALLOWLIST": "BackendName:opencl"}


def sycl(run: Run):
    """The programs in sycl/, as DPC++ compiles them with and without optimisation."""
    dpcpp, tests = install.conda("dpcpp_impl_linux-64=2025.3.2"), []
    compiler = (dpcpp / "bin/icpx", "-fsycl", "-std=c++20", f"-L{dpcpp}/lib", f"-Wl,-rpath,{dpcpp}/lib")
    for source in sorted(HERE.glob("sycl/*.cpp")):
        for level in ("-O0", "-O2"):
            program = run.folder / f"{source.stem}{level}"
            install.call(*compiler, level, source, "-o", program)
            tests += [f"{program.name} {case}" for case in run.command(program)[1].split()]

    def check(test: str):
        code, output = run.command(*f"./{test}".split(), **ALL_VENDORS)
        if test.endswith("assertion-that-fails"):
            return verdict(
                code == -signal.SIGABRT and re.search(r"\[77,0,0\].*`values\[i\] != 77` failed", output), output
            )
        return verdict(code == 0 and ": right" in output, output)

    return run.each(tests, check)


def dpnp(run: Run):
    """A fixed part of dpnp's own tests, from those that run its kernels rather than oneMKL."""
    install.pip(*PYTEST, "dpnp==0.20.0", "dpctl==0.22.1", "scipy==1.17.1")
    (tests,) = install.HOME.glob("venv/lib/*/site-packages/dpnp/tests")
    names = "histogram indexing logic mathematical search sort statistics sum"
    return run.pytest(tests, *(tests / f"test_{name}.py" for name in names.split()), every=25, **ALL_VENDORS)


CLIENTS = (clinfo, piglit_api, piglit_programs, piglit_builtins, pyopencl, clblast, hashcat, ffmpeg, opencv, tinygrad)
CLIENTS += (sycl, dpnp)

if __name__ == "__main__":
    sys.exit(main(__doc__, CLIENTS, (HERE / "disputed.txt").read_text()))
