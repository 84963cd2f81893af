#!/usr/bin/env python3
"""Time every command on every input, and its calls from the library and from Python, beside any peer.

It prints Markdown tables. Each figure is kept in table.json as it is measured, so a part can be measured again by itself.
"""

import argparse
import csv
import gzip
import json
import os
import sys
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path
from statistics import median

from harness import ROOT, SEGMILL, WORK, Run, make_data, measure, remove, segmill, yardstick
from odd_logs import write_huge_users, write_long_names

FIGURES = WORK / "table.json"
# A step that is quicker than this is run three times, and the median taken.
QUICK_SECONDS = 0.5
MOST_SECONDS = 900
# A child of this process would seem at least as large as it is, so GNU time measures the peak.
WRAPPER = ["timeout", str(MOST_SECONDS), "time", "--format=%M"]
# By input, and then by step: seconds and MiB, or what went wrong.
Columns = dict[str, dict[str, list[float] | str]]


@dataclass
class Input:
    log: str
    topics: int
    make: Callable[[], object] = lambda: None
    # Whether the library and Python are timed on every step, or only on MAIN_CALLS.
    all_calls: bool = False
    # The steps whose peer cannot read this input, or would take many minutes over it.
    peerless: Container[str] = ()


def generated(flags: str, topics: int) -> Input:
    return Input("odd.csv", topics, lambda: segmill(f"generate -o odd.csv --overwrite {flags}"))


# The fastest peer of a step, and how it is called. `matrix` holds the reduced dataset.
PEERS = {
    "import": ("DuckDB's load", "baselines.py duckdb {log}"),
    "fit plsa": (
        "BigARTM, five passes",
        "peers.py bigartm matrix/matrix.npz --topics {topics} --batch 10000 --weight log",
    ),
    "fit kmeans": ("MiniBatchKMeans", "baselines.py minibatch matrix/matrix.npz {topics}"),
    "fit lsa": ("TruncatedSVD", "baselines.py svd matrix/matrix.npz {topics}"),
    "recommend --all": ("implicit's ALS, with its fit", "baselines.py als matrix/matrix.npz"),
}
INPUTS = {
    "tiny": Input(str(ROOT / "fixtures/visits.csv"), 6, all_calls=True),
    "msweb": Input("{data}/msweb/visits.csv.gz", 20, all_calls=True),
    "retail": Input("{data}/retail/retail.dat.gz", 50, all_calls=True, peerless=["import"]),
    "yardstick": Input("full.csv", 100, lambda: make_data("full", "--csv"), all_calls=True),
    "tenfold": Input(
        "tenfold.csv", 100, lambda: make_data("tenfold", "--scale 10 --csv-only"), peerless=PEERS.keys() - {"import"}
    ),
    "K=5": generated("--users 100000 --items 30000 --topics 5 --visits 40", 5),
    "K=1000": generated("--users 30000 --items 30000 --topics 1000 --visits 60", 1000),
    "three-items": generated("--users 1000000 --items 20000 --topics 30 --visits 3", 30),
    "huge-users": Input("odd.csv", 50, lambda: write_huge_users("odd.csv")),
    "many-items": generated("--users 5000 --items 1500000 --topics 20 --visits 800", 20),
    "long-names": Input("odd.csv", 10, lambda: write_long_names("odd.csv")),
}
# In order: each may read what an earlier one wrote. A step's own folder is `made`.
STEPS = {
    "run": "run {log} --out=made --topics={topics}",
    "import": "import {log} --out=made",
    "stats": "stats import",
    "reduce": "reduce import --out=made",
    "fit plsa": "fit plsa reduce --out=made --topics={topics}",
    "fit clope": "fit clope reduce --out=made",
    "fit kmeans": "fit kmeans reduce --out=made --clusters={topics}",
    "fit lsa": "fit lsa reduce --out=made --dimensions={topics}",
    "fit pca": "fit pca reduce --out=made --dimensions={topics}",
    "fit dbscan": "fit dbscan reduce --out=made",
    "fit affinity": "fit affinity reduce --out=made",
    "fit recommender": "fit recommender reduce --out=made",
    "show": "show run",
    "label": "label plsa --categories=categories.csv",
    "report": "report run --out=made",
    "map": "map run --items --out=made",
    "export": "export run --out=made",
    "evaluate": "evaluate plsa --test=later --test-users=same",
    "assign": "assign run import",
    "audience": "audience run --segment=0",
    "lookalike": "lookalike run users.csv",
    "recommend --user": "recommend recommender --user={user}",
    "recommend --all": "recommend recommender --all",
    "score": "score run pairs.csv --skip-unknown",
    "similar --item": "similar run --item={item}",
    "similar --all": "similar plsa --all=items",
    "expand": "expand clope",
    "merge": "merge import later --out=made",
    "update": "update plsa later --out=made",
    "diff": "diff plsa update",
    "forget": "forget import --users=users.csv --out=made",
    "verify": "verify import",
}
MAIN_CALLS = ("run", "assign", "recommend --user")
# These read no input.
TOOLS = {"--help": "--help", "generate": "generate -o made --users 200000 --items 50000", "disk-bench": "disk-bench ."}
LIBRARY = ROOT / "target/release/examples/library"
PYTHON = [str(ROOT / "target/checks/bin/python"), str(ROOT / "benches/python_call.py")]


def write_side_files(log: str) -> dict[str, str]:
    """A later log of a tenth of the rows, and lists of some users, pairs and categories. Gives a user and an item."""
    with open(WORK / log, "rb") as whole, open(WORK / "later.txt", "wb") as later:
        rows = gzip.open(whole) if log.endswith(".gz") else whole
        later.writelines(islice(rows, 0, None, 10))
    segmill("import later.txt -o later --like import")
    segmill("export reduce -o matrix --format npy")
    segmill("export reduce -o cells --exact")
    with open(WORK / "cells/events.csv") as cells:
        pairs = [row[:2] for row in csv.reader(islice(cells, 10, 1_000_001, 10))]
    tables: dict[str, list[Sequence[str]]] = {
        "pairs": [("user", "item"), *pairs],
        "users": [("user",), *((user,) for user in sorted({user for user, _ in pairs[:100]}))],
        "categories": [("item", "category"), *{item: f"kind {len(item) % 9}" for _, item in pairs}.items()],
    }
    for name, table in tables.items():
        with open(WORK / f"{name}.csv", "w", newline="") as file:
            csv.writer(file).writerows(table)
    remove("cells", "later.txt")
    return dict(zip(("user", "item"), pairs[0]))


def timed(program: list[str], line: str) -> list[float] | str:
    """Seconds and MiB, or what went wrong. A program that is not the command prints its call's own seconds."""
    is_command, runs = program == [str(SEGMILL)], list[Run]()
    while len(runs) < (3 if not runs or runs[0].seconds < QUICK_SECONDS else 1):
        remove("made")
        os.sync()
        run = measure([*WRAPPER, *program, *line.split()], check=False, keep_output=not is_command)
        if run.status != 0:
            print(run.err[-500:], file=sys.stderr)
            return "refused" if run.status == 2 else f"over {MOST_SECONDS} s" if run.status == 124 else "failed"
        run.seconds = run.seconds if is_command else float(run.out)
        run.peak_mib = int(run.err.split()[-1]) / 1024
        runs.append(run)
    return [median(run.seconds for run in runs), max(run.peak_mib for run in runs)]


def timed_peer(line: str) -> list[float] | str:
    run = yardstick(line, check=False)
    if run.status != 0:
        print(run.err[-500:], file=sys.stderr)
        return "failed"
    seconds = run.json["seconds"]
    return [sum(seconds) if isinstance(seconds, list) else seconds, run.json["peak_mib"]]


def keep(interface: str, name: str, step: str, figure: list[float] | str) -> None:
    figures = json.loads(FIGURES.read_text()) if FIGURES.exists() else {}
    figures.setdefault(interface, {}).setdefault(name, {})[step] = figure
    FIGURES.write_text(json.dumps(figures))
    print(f"{name}, {step}, {interface}: {cell(figure)}", file=sys.stderr, flush=True)


def measure_input(name: str, options: argparse.Namespace) -> None:
    own, folders = INPUTS[name], [step.split()[-1] for step in STEPS]
    own.make()
    remove(*folders, "later", "matrix")
    words = {"log": own.log.format(data=options.data), "topics": str(own.topics)}
    for (step, line), folder in zip(STEPS.items(), folders):
        if options.only and step not in options.only:
            continue
        calls = {"library": [str(LIBRARY)], "Python": PYTHON} if own.all_calls or step in MAIN_CALLS else {}
        for interface, program in {**({} if options.commands_only else calls), "command": [str(SEGMILL)]}.items():
            keep(interface, name, step, timed(program, line.format(**words)))
        if step in PEERS and step not in own.peerless:
            keep("peer", name, step, timed_peer(PEERS[step][1].format(**words)))
        if (WORK / "made").exists():
            (WORK / "made").rename(WORK / folder)
        if step == "reduce":
            words |= write_side_files(words["log"])
    if not options.keep:
        remove(*folders, "later", "matrix", "als.csv", "odd.csv", "pairs.csv", "users.csv", "categories.csv")


def cell(figure: list[float] | str) -> str:
    if isinstance(figure, str):
        return figure
    seconds, peak = figure
    return f"{seconds:.{0 if seconds >= 10 else 1 if seconds >= 1 else 2 if seconds >= 0.1 else 3}f} / {peak:,.0f}"


def print_table(title: str, columns: Columns, peers: Columns | None = None) -> None:
    print(f"\n| {title}: s / MiB | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for step in [*STEPS, *TOOLS]:
        if any(step in figures for figures in columns.values()):
            print(f"| `{step}` | {' | '.join(cell(figures.get(step, '')) for figures in columns.values())} |")
        if peers and step in PEERS:
            theirs = (cell(peers.get(name, {}).get(step, "")) for name in columns)
            print(f"| *{PEERS[step][0]}* | {' | '.join(theirs)} |")


def print_tables() -> None:
    figures = json.loads(FIGURES.read_text())
    commands = figures["command"]
    print_table("command", {name: commands[name] for name in INPUTS if name in commands}, figures.get("peer"))
    for all_calls in (True, False):
        names = [name for name, own in INPUTS.items() if own.all_calls == all_calls]
        calls = product(names, ("library", "Python"))
        print_table("call", {f"{name}, {way}": figures.get(way, {}).get(name, {}) for name, way in calls})
    print_table("command", {"no input": commands.get("none", {})})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--inputs", nargs="*", choices=[*INPUTS, "none"], default=[*INPUTS, "none"])
    parser.add_argument("--only", nargs="+", choices=STEPS, help="these steps, among which must be those they read")
    parser.add_argument("--commands-only", action="store_true", help="leave out the library and Python")
    parser.add_argument("--keep", action="store_true", help="leave the last input's folders, for profiling")
    parser.add_argument("--data", type=lambda path: Path(path).resolve(), default="../shared/data")
    arguments = parser.parse_args()
    for input_name in arguments.inputs:
        if input_name in INPUTS:
            measure_input(input_name, arguments)
        else:
            for tool, tool_line in TOOLS.items():
                keep("command", input_name, tool, timed([str(SEGMILL)], tool_line))
            remove("made")
    print_tables()
