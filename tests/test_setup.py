"""`ochre install`, `uninstall`, `doctor`, `completions` and `--help`. Nothing here touches the system's own folders."""

import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from conftest import DEVICE, LIBRARY
from machine import build_mock
from test_command import ochre

OCHRE = LIBRARY.with_name("ochre")
DRIVER = f"{LIBRARY.resolve()}\n"
PLATFORMS = "import pyopencl as cl; print(*(platform.name for platform in cl.get_platforms()))"
mock_gpu = pytest.mark.skipif(DEVICE == "gpu", reason="uses the mock of NVIDIA's driver")


@pytest.fixture
def vendors(tmp_path):
    folder = tmp_path / "the user's $vendors"
    folder.mkdir()
    return folder


def doctor(vendors, status, **variables):
    done = ochre("doctor", OCL_ICD_VENDORS=f"{vendors}/", **{"OCHRE_DEVICES": ""} | variables)
    assert (done.returncode, done.stderr) == (status, ""), done.stdout
    return done.stdout


def make_library(path, source):
    command = [os.environ.get("CC", "cc"), "-shared", "-fPIC", "-xc", "-", "-o", path]
    subprocess.run(command, input=source, text=True, check=True)


def with_own_etc(script, tmp_path):
    """Runs a script that sees an /etc of its own, in which another driver is registered."""
    namespace = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*namespace, "true"], capture_output=True).returncode != 0:
        pytest.skip("user namespaces are not allowed")
    (tmp_path / "etc/OpenCL/vendors").mkdir(parents=True)
    (tmp_path / "etc/OpenCL/vendors/other.icd").write_text("libother.so\n")
    shutil.copy("/etc/ld.so.cache", tmp_path / "etc")
    environment = {"PATH": f"{OCHRE.parent}:{os.environ['PATH']}", "HOME": str(tmp_path)}
    inherited = ("LD_LIBRARY_PATH", "PYTHONPATH", "QEMU_LD_PREFIX", "QEMU_CPU")
    environment |= {name: os.environ[name] for name in inherited if name in os.environ}
    command = [*namespace, "sh", "-ec", f"mount --bind etc /etc\n{script}"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_install_and_uninstall_leave_other_drivers_alone(vendors):
    (vendors / "other.icd").write_text("libother.so\n")
    (vendors / "ochre.icd").write_text("/gone/libochre.so\n")
    os.umask(0o077)
    assert "It named /gone/libochre.so before" in ochre("install", "--vendors", vendors).stdout
    assert (vendors / "ochre.icd").read_text() == DRIVER and (vendors / "ochre.icd").stat().st_mode & 0o777 == 0o644
    environment = os.environ | {"OCL_ICD_VENDORS": f"{vendors}/"}
    assert subprocess.check_output([sys.executable, "-c", PLATFORMS], env=environment, text=True) == "Ochre\n"
    for sentence in ("Removed", "There is no"):
        done = ochre("uninstall", "--vendors", vendors)
        assert done.returncode == 0 and sentence in done.stdout
    assert [path.name for path in vendors.iterdir()] == ["other.icd"]


def test_install_for_everybody_is_what_the_doctor_asks_for(tmp_path):
    script = f"""
    ochre doctor && exit 1
    ochre install
    {shlex.quote(sys.executable)} -c '{PLATFORMS}' >platforms
    ochre uninstall
    mount -o remount,bind,ro /etc
    ! ochre install
    """
    text = with_own_etc(script, tmp_path)
    assert "Ochre is not registered: there is no" in text and "ochre install --user" in text
    assert re.search(r"cannot install Ochre at /etc/OpenCL/vendors/ochre.icd: .*\nRun `sudo ", text)
    assert (tmp_path / "platforms").read_text() == "Ochre\n"
    assert os.listdir(tmp_path / "etc/OpenCL/vendors") == ["other.icd"]


def test_install_for_one_user_keeps_the_systems_drivers_in_view(tmp_path):
    script = """
    export XDG_DATA_HOME="$HOME/it's \\$data"
    eval "$(ochre install --user | grep export)"
    cat "$OCL_ICD_VENDORS"*.icd >listed
    ochre doctor
    ochre uninstall --user
    """
    with_own_etc(script, tmp_path)
    assert (tmp_path / "listed").read_text() == f"{DRIVER}libother.so\n"
    assert os.listdir(tmp_path / "it's $data") == []
    assert os.listdir(tmp_path / "etc/OpenCL/vendors") == ["other.icd"]


def test_doctor_names_a_variable_that_hides_ochre_and_its_advice_works(vendors):
    text = doctor(vendors, 1)
    assert "PROBLEM  OCL_ICD_VENDORS hides Ochre" in text
    advice = re.search(r"add Ochre there with `ochre (.*)`", text)[1]
    subprocess.run(f"{shlex.quote(str(OCHRE))} {advice}", shell=True, check=True)
    assert re.search(r"lists Ochre\n(.|\n)*No problem found", doctor(vendors, 0))
    assert 'OCHRE_DEVICES="gpu9" hides every device' in doctor(vendors, 1, OCHRE_DEVICES="gpu9")


@pytest.mark.parametrize(
    "line, sentence",
    [("/gone/libochre.so", "/gone/libochre.so, which is gone"), ("", "cannot use"), ("libm.so.6", "cannot use")],
)
def test_doctor_finds_a_wrong_icd_file(vendors, line, sentence):
    (vendors / "ochre.icd").write_text(f"{line}\n")
    assert sentence in doctor(vendors, 1)


def test_doctor_finds_a_missing_loader_or_driver(vendors, tmp_path):
    (tmp_path / "libOpenCL.so.1").touch()
    assert re.search(r"no ICD loader(.|\n)*apt-get install", doctor(vendors, 1, LD_LIBRARY_PATH=str(tmp_path)))
    done = subprocess.run([shutil.copy(OCHRE, tmp_path), "doctor"], capture_output=True, text=True)
    assert done.returncode == 1 and "there is no libochre.so" in done.stdout


def test_doctor_outlives_another_driver_that_crashes(vendors, tmp_path):
    make_library(tmp_path / "broken.so", "void abort(void); __attribute__((constructor)) void start() { abort(); }")
    (vendors / "broken.icd").write_text(f"{tmp_path}/broken.so\n")
    (vendors / "ochre.icd").write_text(DRIVER)
    assert re.search(r"SIGABRT.*\n.*One of the drivers .* is broken", doctor(vendors, 1))


def test_doctor_runs_a_kernel(vendors):
    (vendors / "ochre.icd").write_text(DRIVER)
    assert "ok       a kernel runs on" in doctor(vendors, 0)
    text = doctor(vendors, 1, OCHRE_CPU_FEATURES="avx9")
    assert re.search(r"PROBLEM  no kernel runs on(.|\n)*OCHRE_CPU_FEATURES", text)


def test_doctor_tells_copies_apart(vendors, tmp_path):
    (vendors / "ochre.icd").write_text(f"{shutil.copy(LIBRARY, tmp_path)}\n")
    assert f"another copy of Ochre, {tmp_path}/libochre.so" in doctor(vendors, 0)


@mock_gpu
@pytest.mark.parametrize(
    "macro, variables, status, sentence",
    [
        ("GPUS=1", {}, 0, "ok       GPU: Mock GPU"),
        ("VERSION=11040", {}, 1, "GPU 0 is left out: NVIDIA's driver offers CUDA 11.4, and Ochre needs 11.7"),
        ("OLD_GPUS=1", {}, 1, "GPU 0 is left out: the GPU has compute capability 6.0"),
        ("START_STATUS=2", {}, 1, "GPU 0 is left out: cannot start CUDA: out of memory"),
        ("GPUS=1", {"CUDA_VISIBLE_DEVICES": ""}, 1, 'CUDA_VISIBLE_DEVICES="" hides the GPUs'),
        ("GPUS=1", {"OCHRE_DEVICES": "cpu", "OCHRE_CPU_AS_GPU": "1"}, 1, 'OCHRE_DEVICES="cpu" hides the GPUs'),
    ],
)
def test_doctor_says_why_there_is_no_gpu(vendors, tmp_path, macro, variables, status, sentence):
    build_mock(tmp_path, f"-D{macro}")
    (vendors / "ochre.icd").write_text(DRIVER)
    libraries = f"{tmp_path}:{os.environ.get('LD_LIBRARY_PATH', '')}"
    assert sentence in doctor(vendors, status, LD_LIBRARY_PATH=libraries, **variables)


def test_help_has_examples_and_version_is_the_drivers(ctx):
    text = ochre("--help").stdout
    commands = set(re.findall(r"^  ([a-z]+)  ", text[: text.index("Options:")], re.MULTILINE)) - {"help"}
    assert {"run", "install", "doctor"} <= commands and "Examples:" in text
    for command in commands:
        assert re.search(rf"Examples:\n(.|\n)*ochre {command}", ochre(command, "--help").stdout), command
    assert ochre("--version").stdout == f"ochre {ctx.devices[0].driver_version}\n"


@pytest.mark.parametrize("words, offered", [("doc", "doctor"), ("install --u", "--user"), ("compile --emit p", "ptx")])
def test_bash_completes(words, offered):
    script = f"""
    source <("$0" completions bash)
    COMP_WORDS=(ochre {words}) COMP_CWORD={len(words.split())}
    _ochre ochre "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"
    echo "${{COMPREPLY[@]}}"
    """
    assert subprocess.check_output(["bash", "-c", script, OCHRE], text=True) == f"{offered}\n"
