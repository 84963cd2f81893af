#!/usr/bin/env python3
"""A model at work: recommending beside implicit's ALS, assigning beside BigARTM, and single queries.

docs/performance.md explains the figures.
"""

import argparse
import subprocess
import time
from statistics import median

from harness import SEGMILL, WORK, Targets, fresh, main, make_data, remove, segmill, yardstick


def into_file(line: str, name: str) -> float:
    with open(WORK / name, "w") as out:
        start = time.perf_counter()
        subprocess.run([SEGMILL, *line.split(), "--threads", "2", "--quiet"], cwd=WORK, stdout=out, check=True)
        return time.perf_counter() - start


def ranking(targets: Targets, options: argparse.Namespace) -> None:
    train, test = (options.data / f"gowalla/{part}.txt.gz" for part in ("train", "test"))
    segmill(f"import {train} --format adjacency -o gowalla")
    times = [
        (fresh("fit recommender gowalla", "model").seconds, into_file("recommend model --all", "ours.csv"))
        for _ in range(3)
    ]
    fit, lists = (median(part) for part in zip(*times))
    yardstick(f"adjacency.py {train} {test} gowalla")
    theirs = median(yardstick("baselines.py als gowalla.train.npz").json["seconds"] for _ in range(3))
    ours, als = (yardstick(f"recall.py {name}.csv {test}").json for name in ("ours", "als"))
    targets.check(
        ours["recall"] >= 0.183 and ours["ndcg"] >= 0.152, f"Gowalla: {ours} (at least 0.183, 0.152); ALS {als}"
    )
    targets.check(fit + lists <= theirs, f"  {fit:.2f} s to fit and {lists:.2f} s for all lists; ALS {theirs:.2f} s")
    remove("gowalla", "model", "ours.csv", "als.csv")


def assigning(targets: Targets, _: argparse.Namespace) -> None:
    make_data("full", "--csv")
    segmill("import full.train.npz -o train")
    theirs = yardstick("peers.py bigartm full.train.npz --transform --inner 10 --batch 10000 --passes 2").json[
        "seconds"
    ]
    for fit in ("plsa train --topics 100", "kmeans train --clusters 100"):
        fresh(f"fit {fit}", "model")
        ours, peer = median(into_file("assign model train", "ours.csv") for _ in range(5)), median(theirs)
        targets.check(
            10 * ours <= peer, f"assign, {fit}: {ours:.2f} s; transform {peer:.2f} s: {peer / ours:.1f}x (at least 10)"
        )
        segmill("export model -o tables")
        with open(WORK / "ours.csv") as found, open(WORK / "tables/segments.csv") as expected:
            others = sum(a.split(",")[:2] != b.split(",")[:2] for a, b in zip(found, expected, strict=True))
        targets.check(others == 0, f"  {others} users get another segment than the fit gave")
    remove("train", "model", "tables", "ours.csv")


def queries(targets: Targets, _: argparse.Namespace) -> None:
    make_data("full", "--csv")
    segmill("import full.csv -o whole")
    for fit in ("recommender whole", "plsa whole --topics 100", "lsa whole", "kmeans whole --clusters 100"):
        run = fresh(f"fit {fit}", "model")
        targets.note(f"fit {fit}: {run.seconds:.1f} s, {run.peak_mib:.0f} MiB")
        items = [item["item"] for item in segmill("show whole --user u1 --top 50 --json").json["items"]][-9:]
        for name, lines in (
            ("recommend --user", [f"recommend model --user u{user} --history whole" for user in range(1, 10)]),
            ("similar --item", [f"similar model --item {item}" for item in items]),
        ):
            times = sorted(1000 * segmill(line).seconds for line in lines)
            targets.check(times[-1] < 50, f"  {name}: {median(times):.0f} ms, and {times[-1]:.0f} at worst (under 50)")
    remove("whole", "model")


if __name__ == "__main__":
    main(__doc__, ranking, assigning, queries)
