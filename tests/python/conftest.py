import os
import subprocess
from pathlib import Path

import pandas
import pytest

ROOT = Path(__file__).resolve().parents[2]
SEGMILL = Path(os.environ.get("SEGMILL", ROOT / "target/debug/segmill")).resolve()


@pytest.fixture(autouse=True)
def desk(tmp_path, monkeypatch):
    """Each test works in a folder of its own, which has the demo's log."""
    (tmp_path / "visits.csv").write_bytes((ROOT / "fixtures/visits.csv").read_bytes())
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def visits():
    return pandas.read_csv(ROOT / "fixtures/visits.csv")


@pytest.fixture(scope="session")
def shell():
    """Runs the binary, and gives what it prints."""
    return lambda line: (
        subprocess.run([SEGMILL, *line.split(), "-q"], check=True, capture_output=True, text=True).stdout
    )


@pytest.fixture(scope="session")
def results():
    """The bytes of a folder's files, but for the hidden ones, which say where it came from."""
    return lambda folder: {
        str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("[!.]*") if path.is_file()
    }
