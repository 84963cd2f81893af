"""What a call does to the process around it."""

import os
import pty
import signal
import subprocess
import sys
import threading

import pytest
import segmill

ENDLESS = {"topics": 50, "passes": 1000, "algorithm": "em", "init": "random"}


@pytest.fixture
def data():
    segmill.command("generate", out="log.csv", users=20_000, items=20_000, visits=30)
    return segmill.Dataset.read("log.csv", "data")


def test_other_threads_run_and_ctrl_c_stops_a_fit_at_a_checkpoint(data, monkeypatch):
    # A job that a shell starts in the background ignores the signal.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sent, fitting = [], threading.Event()
    monkeypatch.setattr("segmill._progress.Progress.status", lambda _, text: "likelihood" in text and fitting.set())

    def interrupt():
        fitting.wait()
        sent.append(os.kill(os.getpid(), signal.SIGINT))

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        data.fit(out="model", **ENDLESS)
    assert sent and not os.path.exists("model/manifest.json") and os.path.exists("model/.work/checkpoint.json")


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize("source", ["'log.csv'", "frame"])
def test_memory_bounds_what_a_call_adds(source):
    segmill.command("generate", out="log.csv", users=40_000, items=200_000, visits=40)
    script = f"""
import pandas, segmill
frame, run = pandas.read_csv("log.csv"), segmill.run
def kib(key): return int(next(line for line in open("/proc/self/status") if line.startswith(key)).split()[1])
open("/proc/self/clear_refs", "w").write("5")
before = kib("VmRSS")
run({source}, topics=100, preset="none", passes=1, init="random", algorithm="em", memory="64MiB", quiet=True)
print(kib("VmHWM") - before)
"""
    assert 20 << 10 < int(subprocess.check_output([sys.executable, "-c", script])) <= 64 << 10


def test_a_terminal_shows_a_bar(data):
    ours, theirs = pty.openpty()
    script = f"import segmill; segmill.Dataset('data').fit(out='model', **{ENDLESS})"
    with subprocess.Popen(
        [sys.executable, "-c", script], stderr=theirs, env=os.environ | {"TQDM_NCOLS": "120", "TQDM_NROWS": "20"}
    ) as child:
        os.close(theirs)
        shown = b""
        while b"log-likelihood" not in shown:
            shown += os.read(ours, 4096)
        child.kill()
    assert b"/1000" in shown


def test_a_warning_is_pythons_own(visits):
    with pytest.warns(UserWarning, match="`exclude_items`") as caught:
        segmill.Dataset.read(visits, exclude_items="nothing.example")
    assert caught[0].filename == __file__


def test_the_packages_command_is_the_binarys(shell, results):
    shell("run visits.csv -o expected")
    command = [sys.executable, "-m", "segmill", "run"]
    subprocess.run([*command, "visits.csv", "-o", "found"], check=True)
    assert results("found") == results("expected")
    assert subprocess.run([*command, "absent.csv", "-o", "found"]).returncode == 2
