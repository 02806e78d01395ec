"""The table and the trace of `ochre profile`."""

import os
import re
import signal
import subprocess

import pytest
from conftest import DEVICE, LIBRARY, ROOT
from machine import build_mock
from profiled import ochre, profile, python, read_trace, rows, seconds

on_cpu = pytest.mark.skipif(DEVICE != "cpu", reason="is about the CPU, or about a mock of the GPU")


def test_the_table_counts_kernels_builds_and_transfers(tmp_path):
    script = """
        queue, program, buffer = start()
        host = np.zeros(250_000, np.float32)
        for _ in range(4): cl.enqueue_copy(queue, buffer, host)
        launch(queue, program.add, buffer, times=7)
        launch(queue, program.spin, buffer, times=2)
        cl.enqueue_fill_buffer(queue, buffer, np.int32(0), 4000, 8000)
        cl.enqueue_copy(queue, host[:1], buffer)
        print(host[0])
    """
    done = profile(script, "--trace", tmp_path / "trace.json", OCHRE_EFFORT="quick")
    assert done.stdout == "3.25\n"
    table = {name.split(", to ")[0]: cells for name, cells in rows(done.stderr).items()}
    calls = {name: table[name][0] for name in ("add", "spin", "write", "read", "fill", "build", "variant, at a launch")}
    assert calls == {
        "add": "7",
        "spin": "2",
        "write": "4",
        "read": "1",
        "fill": "1",
        "build": "1",
        "variant, at a launch": "2",
    }
    assert [table[name][3] for name in ("write", "read", "fill")] == ["4.00 MB", "4 B", "8.00 kB"]
    assert sum(float(table[name][2][:-1]) for name in ("add", "spin", "write", "read", "fill")) == pytest.approx(
        100, 0.01
    )
    rate, unit = table["write"][4].split()
    assert float(rate) * {"MB/s": 1e6, "GB/s": 1e9}[unit] == pytest.approx(4e6 / seconds(table["write"][1]), 0.02)

    slices = read_trace(tmp_path / "trace.json")
    adds = [it for it in slices if it["name"] == "add"]
    assert [it["args"]["work_items"] for it in adds] == [64] * 7
    assert sum(it["dur"] for it in adds) / 1e6 == pytest.approx(seconds(table["add"][1]), 0.01)
    assert {it["thread"].split(",")[0] for it in slices} == {"compiler", "queue 1"}


def test_a_kernels_time_lies_within_its_events(tmp_path):
    script = """
        queue, program, buffer = start(properties=cl.command_queue_properties.PROFILING_ENABLE)
        event = program.spin(queue, (4096,), None, buffer, np.int32(20_000))
        event.wait()
        print(event.profile.end - event.profile.start)
    """
    done = profile(script, "--trace", tmp_path / "trace.json")
    (spin,) = [it for it in read_trace(tmp_path / "trace.json") if it["name"] == "spin"]
    assert 0 < spin["dur"] * 1000 <= int(done.stdout) + 2000


def test_idle_time_is_what_no_queue_fills(tmp_path):
    script = """
        queue, program, buffer = start()
        def work():
            own = cl.CommandQueue(queue.context)
            launch(own, cl.Kernel(program, "spin"), cl.Buffer(queue.context, 0, 4096), n=100_000, times=3)
            own.finish()
        threads = [threading.Thread(target=work) for _ in range(3)]
        [thread.start() for thread in threads], [thread.join() for thread in threads]
        time.sleep(0.2)
        launch(queue, program.add, buffer)
        queue.finish()
    """
    done = profile(script, "--trace", tmp_path / "trace.json", OCHRE_EFFORT="quick")
    kernels = sorted(
        (it["ts"], it["ts"] + it["dur"]) for it in read_trace(tmp_path / "trace.json") if it["cat"] == "kernel"
    )
    idle, clock = 0, kernels[0][0]
    for start, end in kernels:
        idle, clock = idle + max(0, start - clock), max(clock, end)
    assert len(kernels) == 10 and idle >= 200_000
    assert seconds(re.search(r"idle for (\S+ \w+)", done.stderr)[1]) == pytest.approx(idle / 1e6, 0.01)
    assert "of it for the compiler" in done.stderr


def test_a_range_with_smaller_groups_at_its_edges_is_one_call(tmp_path):
    script = """
        queue, program, buffer = start(options="-cl-std=CL3.0")
        launch(queue, program.add, buffer, times=2, size=(70, 5), local=(16, 2))
        queue.finish()
    """
    assert rows(profile(script, "--trace", tmp_path / "trace.json").stderr)["add"][0] == "2"
    assert [it["args"]["work_items"] for it in read_trace(tmp_path / "trace.json") if it["name"] == "add"] == [350] * 2


def test_a_command_buffer_shows_its_commands():
    script = """
        from recording import CommandBuffer
        queue, program, buffer = start()
        commands = CommandBuffer(queue)
        commands.fill(buffer, np.int32([0]), 0, 1000)
        for _ in range(3):
            commands.launch(program.add, (64,), buffer, np.int32(1))
        commands.finalize()
        for _ in range(10):
            commands.enqueue().wait()
    """
    table = rows(profile(script, PYTHONPATH=f"{ROOT}/tests/api:{os.environ.get('PYTHONPATH', '')}").stderr)
    assert (table["add"][0], table["fill"][0], table["fill"][3]) == ("30", "10", "10.0 kB")


@on_cpu
def test_kernels_that_a_kernel_enqueues_have_rows_and_notes():
    script = """
        queue, program, buffer = start('''kernel void parent(global float *a, int n) {
            enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(64), ^{
                a[get_global_id(0)] = n;
            });
        }''', "-cl-std=CL2.0")
        flags = cl.command_queue_properties
        flags = flags.OUT_OF_ORDER_EXEC_MODE_ENABLE | flags.ON_DEVICE | flags.ON_DEVICE_DEFAULT
        default = cl.CommandQueue(queue.context, properties=[cl.queue_properties.PROPERTIES, flags])
        launch(queue, program.parent, buffer, times=2, size=(100,))
        queue.finish()
    """
    notes, _, totals = profile(script, "--explain").stderr.partition("ochre profile:")
    calls = {name: cells[0] for name, cells in rows(totals).items() if "parent" in name}
    assert calls.pop("parent") == "2" and list(calls.values()) == ["200"]
    assert re.search(r"3 \| a\[get_global_id\(0\)\] = n;\n.*contiguous", notes)


def test_kernels_of_one_name_in_two_programs_stay_apart():
    script = """
        for times in (2, 5):
            queue, program, buffer = start(SOURCE.replace("+=", "+= %d *" % times))
            launch(queue, program.add, buffer, times=times)
            queue.finish()
    """
    table = rows(profile(script).stderr)
    assert (table["add #1"][0], table["add #2"][0]) == ("2", "5")


@on_cpu
def test_forked_and_spawned_processes_add_up_however_they_end(tmp_path):
    script = """
        import subprocess, sys
        queue, program, buffer = start()
        kernel = program.add
        launch(queue, kernel, buffer, times=1)
        queue.finish()
        for ending in (lambda: os._exit(0), lambda: os.kill(os.getpid(), 9)):
            if (pid := os.fork()) == 0:
                os.closerange(3, 1000)
                launch(queue, kernel, buffer, times=10)
                queue.finish()
                ending()
            os.waitpid(pid, 0)
        subprocess.run(sys.argv[1:], check=True)
    """
    spawned = python("queue, program, buffer = start(); launch(queue, program.add, buffer, times=100); queue.finish()")
    done = ochre("profile", "--trace", tmp_path / "trace.json", *python(script), *spawned)
    assert done.returncode == 0 and "with 4 processes" in done.stderr
    assert rows(done.stderr)["add"][0] == "121"
    pids = [it["pid"] for it in read_trace(tmp_path / "trace.json") if it["name"] == "add"]
    assert sorted(pids.count(pid) for pid in set(pids)) == [1, 10, 10, 100]


def test_many_launches_are_all_counted_in_little_room(tmp_path):
    script = """
        queue, program, buffer = start()
        launch(queue, program.add, buffer, times=200_000, size=(1,))
        queue.finish()
    """
    assert rows(profile(script, "--trace", tmp_path / "trace.json").stderr)["add"][0] == "200000"
    adds = [it for it in read_trace(tmp_path / "trace.json") if it["name"] == "add"]
    assert sum(it["args"].get("calls", 1) for it in adds) == 200_000 and len(adds) < 100_000


@on_cpu
def test_a_gpu_is_timed_by_its_own_clock_and_shows_what_moves(tmp_path):
    build_mock(tmp_path)
    script = """
        gpu, cpu = cl.get_platforms()[0].get_devices()
        context = cl.Context([gpu, cpu])
        program, queues = cl.Program(context, SOURCE).build(), [cl.CommandQueue(context, it) for it in (cpu, gpu)]
        buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(500_000, np.float32))
        for queue in queues:
            launch(queue, cl.Kernel(program, "add"), buffer, times=3, size=(256 * 1000,), local=(256,))
            queue.finish()
        cl.enqueue_map_buffer(queues[1], buffer, cl.map_flags.READ, 0, (1000,), np.float32)
    """
    report = profile(script, "--explain", OCHRE_DEVICES="", LD_LIBRARY_PATH=tmp_path, OCHRE_EFFORT="quick").stderr
    table = rows(report.split("Mock GPU 0\n")[1].split("idle for")[0])
    # The mock takes a nanosecond for each thread.
    assert table["add"][:2] + table["add"][3:] == ["3", "768 us", "256 us", "256 us", "256 us"]
    assert (table["move on demand, to device"][3], table["map, to host"][3]) == ("2.00 MB", "4.00 kB")
    assert rows(report)["copy at creation"][3] == "2.00 MB"
    assert "registers: 128 a thread" in report and "spills: 24 bytes" in report
    assert "occupancy: 25%: 16 of a multiprocessor's 64 warps, limited by registers" in report


def test_the_status_and_the_streams_are_the_programs():
    done = ochre("profile", "sh", "-c", 'echo "$@"; exit 7', "sh", "--html", "x")
    assert (done.returncode, done.stdout) == (7, "--html x\n")
    assert "made no queue and no build on Ochre" in done.stderr
    assert ochre("profile", "./absent").returncode == 127


def test_a_program_that_is_stopped_still_gets_its_report():
    script = """
        queue, program, buffer = start()
        launch(queue, program.add, buffer)
        queue.finish()
        print(flush=True)
        input()
    """
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([LIBRARY.with_name("ochre"), "profile", *python(script)], text=True, **pipes) as running:
        running.stdout.readline()
        running.send_signal(signal.SIGTERM)
        assert rows(running.stderr.read())["add"][0] == "1"
        assert running.wait() == 128 + signal.SIGTERM


def test_a_bad_path_is_found_before_the_program_runs_and_nothing_is_left(tmp_path):
    (tmp_path / "old.json").write_text('{"faults": 0, "program_status": 0, "reports": []}')
    done = ochre("profile", "--trace", "old.json", "--html", "no/page.html", "touch", "ran", cwd=tmp_path)
    assert done.returncode == 1 and "cannot write no/page.html" in done.stderr
    assert ochre("profile", "--html", "new.html", "./absent", cwd=tmp_path, TMPDIR=tmp_path).returncode == 127
    assert set(os.listdir(tmp_path)) - {f"ochre-gpus-{os.getuid()}"} == {"old.json"}
    assert (tmp_path / "old.json").read_text().startswith('{"faults"')
    done = ochre("profile", "--trace", "/dev/full", "true")
    assert done.returncode == 1 and "No space left" in done.stderr
