"""Runs the Python blocks of the current docs, and those of the release in fixtures/released."""

import re
from pathlib import Path

import pytest
import segmill

ROOT = Path(__file__).resolve().parents[2]
PAGES = ["README.md", "docs/python.md", "docs/cluster.md"]


def collect_examples():
    """Return a parameter with the Python blocks of each page. A released page that has not changed is omitted."""
    ids_by_blocks = {}
    for root in [ROOT, ROOT / "fixtures/released"]:
        for page in PAGES:
            blocks = tuple(re.findall(r"```python\n(.*?)```", (root / page).read_text(), re.DOTALL))
            ids_by_blocks.setdefault(blocks, (root / page).relative_to(ROOT).as_posix())
    return [pytest.param(blocks, id=page_id) for blocks, page_id in ids_by_blocks.items()]


@pytest.mark.parametrize("blocks", collect_examples())
def test_documented_python_blocks_segment_every_user(blocks, shell, visits):
    shell("generate -o visits.csv --overwrite --users 600 --items 300 --topics 4 --visits 20")
    dataset = segmill.Dataset.read("visits.csv", "dataset", quiet=True)
    names = {"segmill": segmill, "frame": visits, "today": "visits.csv", "counts": dataset.to_scipy()}
    dataset.reduce("reduced", quiet=True)
    names["__name__"] = "__main__"
    for block in blocks:
        if "SLURMCluster" not in block:
            exec(block, names)
    assert len(names["model"].segments) == 600
