"""Running programs and measuring them from outside. It needs only the standard library, and so stays small:
a child's peak size is never less than its parent's was."""

import argparse
import hashlib
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

ROOT = Path(__file__).resolve().parent.parent
SEGMILL = Path(os.environ.get("SEGMILL", ROOT / "target/release/segmill")).resolve()
PEER_PYTHON = ROOT / "target/peers/bin/python"
WORK = Path(os.environ.get("SEGMILL_BENCH_DIR", ROOT / "target/bench"))
WORK.mkdir(parents=True, exist_ok=True)
MIB = 2**20
PEER_SECONDS = 1500
PEER_ADDRESS_SPACE = 20 * 2**30


@dataclass
class Run:
    status: int
    seconds: float
    peak_mib: float
    disk_read_mib: float
    out: str
    err: str

    @property
    def json(self) -> Any:
        return json.loads(self.out)


def abridged(file: IO[str]) -> str:
    """The first part of a text, and a hash of any more, which would make this process large."""
    start, rest = file.read(MIB), hashlib.sha256()
    while block := file.read(MIB // 32):
        rest.update(block.encode())
    return start + (rest.hexdigest() if len(start) == MIB else "")


def measure(command: list[str], check: bool = True, keep_output: bool = True, **options: Any) -> Run:
    if sys.platform == "linux":
        # Forgets this process's own peak, which the child would inherit.
        Path("/proc/self/clear_refs").write_text("5")
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        start = time.perf_counter()
        child = subprocess.Popen(
            command, cwd=WORK, stdout=out if keep_output else subprocess.DEVNULL, stderr=err, **options
        )
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        peak = usage.ru_maxrss / (MIB if sys.platform == "darwin" else 1024)
        run = Run(child.returncode, seconds, peak, usage.ru_inblock * 512 / MIB, abridged(out), err.read())
    if check and run.status != 0:
        sys.exit(f"{' '.join(command)} ended with status {run.status}:\n{run.err}")
    return run


def segmill(line: str, check: bool = True, **options: Any) -> Run:
    return measure([str(SEGMILL), *line.split()], check, **options)


def yardstick(line: str, check: bool = True) -> Run:
    """Run one of the yardstick's scripts, with limits on its time and memory."""
    script, *arguments = line.split()
    # Settings that choose an older BLAS kernel would slow the peers down.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    command = ["timeout", str(PEER_SECONDS), str(PEER_PYTHON), str(ROOT / "benches/yardstick" / script), *arguments]
    limit = (PEER_ADDRESS_SPACE, PEER_ADDRESS_SPACE)
    return measure(command, check, env=environment, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, limit))


def make_data(name: str, flags: str) -> None:
    """Generate a yardstick, unless an earlier run has."""
    done = WORK / f"{name}.done"
    if not done.exists():
        print(f"Generating {name} ...", flush=True)
        yardstick(f"clickstream.py {name} {flags}")
        done.touch()
        os.sync()


def remove(*names: str) -> None:
    for name in names:
        shutil.rmtree(WORK / name, ignore_errors=True)
        (WORK / name).unlink(missing_ok=True)


def fresh(line: str, out: str) -> Run:
    remove(out)
    os.sync()
    return segmill(f"{line} -o {out} --threads 2 --json")


def digest(name: str) -> str:
    """A hash of the name and bytes of a file, or of every file in a folder."""
    total = hashlib.sha256()
    for path in sorted(path for path in [WORK / name, *(WORK / name).rglob("*")] if path.is_file()):
        total.update(str(path.relative_to(WORK / name)).encode())
        with path.open("rb") as file:
            while block := file.read(MIB):
                total.update(block)
    return total.hexdigest()


class Targets:
    """Prints each figure beside its target, and ends with a failure if any was missed."""

    def __init__(self) -> None:
        self.missed = 0

    def check(self, met: bool, text: str) -> None:
        self.missed += not met
        print(f"{'ok    ' if met else 'MISSED'}  {text}", flush=True)

    def note(self, text: str) -> None:
        print(f"        {text}", flush=True)

    def finish(self) -> None:
        sys.exit(f"{self.missed} missed" if self.missed else 0)


def main(about: str, *parts: Callable[[Targets, argparse.Namespace], None]) -> None:
    """Run the parts that the command line names."""
    named = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=about, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=named)
    parser.add_argument("--data", type=lambda path: Path(path).resolve(), default="../shared/data")
    options, targets = parser.parse_args(), Targets()
    for name in options.parts:
        named[name](targets, options)
    targets.finish()
