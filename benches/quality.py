#!/usr/bin/env python3
"""The quality of the topics, beside plain EM and BigARTM. docs/performance.md explains the figures."""

import argparse
import csv
import gzip
import json
from itertools import accumulate
from pathlib import Path
from statistics import mean, median
from typing import Any

from harness import WORK, Targets, fresh, make_data, remove, segmill, yardstick

EM_PASSES = (1, 2, 3, 5, 7, 10, 13, 16, 20, 25, 30, 40, 60, 90)
# Each with enough passes to be past its best.
BIGARTM = {
    "--online --inner 10 --batch 1000": 3,
    "--online --inner 5 --batch 4000": 3,
    "--online --inner 5 --batch 10000": 4,
    "--online --inner 5 --batch 25000": 7,
    "--online --inner 10 --batch 25000": 6,
    "--inner 10 --batch 10000": 12,
}
LEKSIN = (
    "--algorithm em",
    "--algorithm symmetric",
    "--algorithm em --init representatives",
    "--algorithm em --zeroing 0.001",
    "--algorithm em --zeroing 0.01",
    "--algorithm em --anchors anchors.csv",
    "--algorithm em --restarts 5",
    "--algorithm auto",
)


def score(prefix: str) -> Any:
    segmill("export model -o arrays --format npy")
    return yardstick(f"score.py {prefix} arrays/item_given_topic.npy --items arrays/items.csv").json


def default_and_plain(prefix: str) -> tuple[Any, Any]:
    """The scores of the default fit, and of the best pass of plain EM."""
    segmill(f"import {prefix}.train.npz -o train")
    fresh("fit plsa train --topics 100", "model")
    default, plain = score(prefix), []
    for passes in EM_PASSES:
        segmill(f"fit plsa train -o model --topics 100 --algorithm em --passes {passes}")
        plain.append(score(prefix))
    return default, min(plain, key=lambda scores: scores["perplexity"])


def planted(targets: Targets, _: Path) -> None:
    for seed, prefix in enumerate(("full", "full2", "full3"), 1):
        make_data(prefix, "--csv" if seed == 1 else f"--seed {seed}")
        ours, plain = default_and_plain(prefix)
        recovered = f"{ours['recovered']} of the interests, plain EM {plain['recovered']}"
        targets.check(ours["recovered"] >= 0.97, f"seed {seed}: {recovered} (at least 0.97)")
        gain = 1 - ours["perplexity"] / plain["perplexity"]
        is_met = gain >= 0.08 and (seed > 1 or ours["perplexity"] <= 1510)
        text = f"  perplexity {ours['perplexity']}, plain EM {plain['perplexity']}: {gain:.1%} lower"
        targets.check(is_met, f"{text} (at least 8%{', and 1510 or less' if seed == 1 else ''})")


def real(targets: Targets, data: Path) -> None:
    yardstick(f"adjacency.py {data}/gowalla/train.txt.gz {data}/gowalla/test.txt.gz real")
    ours, plain = (scores["perplexity"] for scores in default_and_plain("real"))
    targets.check(ours <= 3300, f"gowalla: perplexity {ours}, plain EM {plain} (3300 or less)")
    with gzip.open(data / "kos/docword.kos.txt.gz", "rt") as lines:
        (WORK / "kos.txt").write_text("user,item,count\n" + "".join(list(lines)[3:]).replace(" ", ","))
    logs = {
        "kos": "kos.txt",
        "retail": f"{data}/retail/retail.dat.gz --format baskets",
        "msweb": f"{data}/msweb/visits.csv.gz",
    }
    for name, log in logs.items():
        segmill(f"import {log} -o train")
        segmill("export train -o arrays --format npy")
        yardstick("split.py arrays/matrix.npz real")
        ours, plain = (scores["perplexity"] for scores in default_and_plain("real"))
        targets.check(ours < plain, f"{name}: perplexity {ours}, plain EM {plain} (lower)")


def race(targets: Targets, _: Path) -> None:
    make_data("full", "--csv")
    segmill("import full.train.npz -o train")
    fits, peers = [], []
    for setting, passes in BIGARTM.items():
        fits.append(fresh("fit plsa train --topics 100", "model"))
        flags = f"--weight log --tau0 1 --kappa 0.5 {setting} --passes {passes} --save peer"
        seconds = yardstick(f"peers.py bigartm full.train.npz {flags}").json["seconds"]
        files = sorted(WORK.glob("peer.*.npy"))
        lines = yardstick(f"score.py full {' '.join(file.name for file in files)}").out.splitlines()
        for file in files:
            file.unlink()
        scores = [json.loads(line) for line in lines]
        best = min(scores, key=lambda own: own["perplexity"])
        near = (end for end, own in zip(accumulate(seconds), scores) if own["perplexity"] <= 1.01 * best["perplexity"])
        peers.append((best["perplexity"], next(near), best["recovered"], setting))
    ours, perplexity = median(fit.seconds for fit in fits), score("full")["perplexity"]
    targets.note(f"the default fit: {ours:.2f} s, {max(fit.peak_mib for fit in fits):.0f} MiB, perplexity {perplexity}")
    for place, (theirs, seconds, recovered, setting) in enumerate(sorted(peers)):
        text = f"BigARTM {setting}: {theirs} ({recovered}), within 1% after {seconds:.1f} s: {seconds / ours:.1f}x"
        if place == 0:
            targets.check(perplexity < theirs and seconds >= 20 * ours, f"{text} (at least 20, for its best setting)")
        else:
            targets.note(text)


def choice(targets: Targets, _: Path) -> None:
    for scale in (0.1, 1):
        for topics in (10, 30, 100):
            make_data(f"k{topics}-{scale}", f"--topics {topics} --scale {scale} --seed 4")
            segmill(f"import k{topics}-{scale}.train.npz -o train")
            free = [fresh("fit plsa train", "model") for _ in range(3)]
            chosen = free[0].json["topics"]
            given = median(fresh(f"fit plsa train --topics {chosen}", "model").seconds for _ in range(3))
            cost = median(fit.seconds for fit in free) / given
            text = f"{topics} interests at scale {scale}: chose {chosen}, in the time of {cost:.1f} fits"
            targets.check(abs(chosen - topics) <= 0.15 * topics and cost <= 5, f"{text} (within 15%, at most 5)")


def own_segments(segments: Any) -> int:
    """The interests that have a segment or a subtopic to themselves, going by the names of generated items."""
    leaves = (leaf for segment in segments for leaf in segment["subtopics"] or [segment])
    themes = ({item["item"].split("-")[0] for item in leaf["items"]} for leaf in leaves)
    return len({own.pop() for own in themes if len(own) == 1} - {"portal"})


def leksin(targets: Targets, _: Path) -> None:
    variants = [f"--topics 30 {flags}" for flags in LEKSIN] + ["--topics 8", "--topics 8 --subtopics"]
    figures: dict[str, list[tuple[float, ...]]] = {flags: [] for flags in variants}
    for seed in (1, 2, 3):
        segmill(
            f"generate -o known.csv --overwrite --truth known --users 50000 --items 10000 --topics 30 --seed {seed}"
        )
        segmill("import known.csv -o train")
        with open(WORK / "known/items.csv") as table:
            firsts = (row for row in csv.DictReader(table) if row["item"].endswith("-1.example"))
            (WORK / "anchors.csv").write_text("".join(f"{row['interest']},{row['item']}\n" for row in firsts))
        for flags in variants:
            fit = fresh(f"fit plsa train {flags}", "model")
            judged = segmill("evaluate model --truth known --categories known/items.csv --json").json["models"][0]
            errors = judged["rms_error"]["users"], judged["rms_error"]["items"], judged["neighbours"]["error"]
            found = own_segments(segmill("show model --json").json["segments"])
            figures[flags].append((fit.seconds, len(fit.json["passes"]), *errors, found))
    targets.note("seconds, passes, RMS error of users and of items, nearest-neighbour error, interests found of 30")
    for flags, runs in figures.items():
        seconds, passes, users, items, neighbours, interests = map(mean, zip(*runs))
        targets.note(f"{seconds:5.2f} {passes:4.0f} {users:.4f} {items:.4f} {neighbours:5.1%} {interests:4.1f} {flags}")
    remove("known", "known.csv")


PARTS = {part.__name__: part for part in (planted, real, race, choice, leksin)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--data", type=Path, default=Path("data"), help="the folder of real data sets")
    arguments = parser.parse_args()
    results = Targets()
    for part_name in arguments.parts:
        PARTS[part_name](results, arguments.data.resolve())
    remove("train", "model", "arrays")
    results.finish()
