#!/usr/bin/env python3
"""Measure the weekly job: merging, updating, and how well segments keep their ids."""

import argparse
import random
from collections import Counter
from itertools import islice
from pathlib import Path
from statistics import median

from harness import WORK, Targets, digest, fresh, main, make_data, remove, segmill

WEEKS, BIRTH, DEATH = 10, 4, 7
INTERESTS = 12


def split_log(parts: int) -> list[str]:
    """Cut the yardstick's log, whose rows are in random order, into equal parts."""
    make_data("full", "--csv")
    with open(WORK / "full.csv") as log:
        header, rows = next(log), sum(1 for _ in log)
        log.seek(len(header))
        for part in range(parts):
            with open(WORK / f"part{part}.csv", "w") as out:
                out.write(header)
                out.writelines(islice(log, -(-rows // parts)))
    return [f"part{part}.csv" for part in range(parts)]


def merge(targets: Targets, _: argparse.Namespace) -> None:
    for parts in (2, 10, 90):
        logs = split_log(parts)
        datasets = [log.removesuffix(".csv") for log in logs]
        for log, dataset in zip(logs, datasets):
            segmill(f"import {log} -o {dataset}")
        pairs = [(fresh("import full.csv", "whole"), fresh(f"merge {' '.join(datasets)}", "sum")) for _ in range(5)]
        imported, merged = (median(run.seconds for run in runs) for runs in zip(*pairs))
        for name in ("whole", "sum"):
            (WORK / name / ".segmill-dataset").unlink()
        figures = f"{merged:.2f} s against the import's {imported:.2f}: {merged / imported:.0%} (at most half)"
        targets.check(2 * merged <= imported, f"{parts} parts: {figures}, {pairs[0][1].peak_mib:.0f} MiB")
        targets.check(digest("whole") == digest("sum"), "  the same bytes")
        remove(*logs, *datasets, "whole", "sum")


def update(targets: Targets, _: argparse.Namespace) -> None:
    """A twelfth of the cells are for testing. Of the rest, the new ones are a tenth of the old."""
    logs = split_log(12)
    test = logs.pop()
    for kind in ("visits", "users"):
        with open(WORK / "old.csv", "w") as old, open(WORK / "new.csv", "w") as new:
            for out in (old, new):
                out.write("user,item,count\n")
            for log in logs:
                with open(WORK / log) as rows:
                    for row in islice(rows, 1, None):
                        is_new = log == logs[-1] if kind == "visits" else int(row[1 : row.index(",")]) % 11 == 0
                        (new if is_new else old).write(row)
        fresh("run old.csv --topics 100", "old")
        pairs = [
            (fresh("run old.csv new.csv --topics 100", "all"), fresh("update old new.csv", "new")) for _ in range(3)
        ]
        whole, updated = (median(run.seconds for run in runs) for runs in zip(*pairs))
        fit = median(fresh("fit plsa all/reduced --everyone all/dataset --topics 100", "fit").seconds for _ in range(3))
        scores = [
            own["test"]["perplexity"] for own in segmill(f"evaluate old all new --test {test} --json").json["models"]
        ]
        changes = segmill("diff old new --json").json["segments"]
        kept = [
            own["drift"] for own in changes if own["event"] == "kept" and own["old"]["segment"] == own["new"]["segment"]
        ]
        steady = sum(drift < 0.1 for drift in kept)
        targets.check(
            steady >= 95, f"a tenth more {kind}: {steady} of 100 keep their id, with drift up to {max(kept):.3f}"
        )
        figures = f"{scores[2]:.1f} against a fresh run's {scores[1]:.1f}, and {scores[0]:.1f} before"
        targets.check(
            scores[2] <= 1.02 * scores[1], f"  perplexity {figures}: {scores[2] / scores[1] - 1:+.1%} (at most 2%)"
        )
        figures = f"{updated:.2f} s against that run's {whole:.2f}, of which the fit takes {fit:.2f}"
        targets.check(
            3 * updated <= whole, f"  {figures}: {updated / whole:.0%} and {updated / fit:.0%} (at most a third)"
        )
    remove(*logs, test, "old.csv", "new.csv", "old", "new", "all", "fit")


def write_weeks(seed: int, churn: float) -> None:
    """Users keep their interests. Interest 0 is born in one week, and interest 1 dies in another. So much of each
    interest's visits go to items that last only a week."""
    draw = random.Random(seed)
    commonness = [draw.uniform(1, 3) for _ in range(INTERESTS)]
    users = [draw.choices(range(INTERESTS), commonness, k=draw.choice([1, 1, 2, 3])) for _ in range(6000)]
    for week in range(1, WEEKS + 1):
        alive = [
            own for own in range(INTERESTS) if (own, week >= BIRTH) != (0, False) and (own, week >= DEATH) != (1, True)
        ]
        with open(WORK / f"week{week}.csv", "w") as log:
            log.write("user,item\n")
            for user, interests in enumerate(users):
                own = [interest for interest in interests if interest in alive]
                for _ in range(int(draw.lognormvariate(2.3, 0.7)) if own and draw.random() < 0.8 else 0):
                    lot, rank = draw.random(), int(200 ** draw.random())
                    interest = draw.randrange(INTERESTS) if lot < 0.28 else draw.choice(own)
                    lasts = f"-{week}" if draw.random() < churn else ""
                    log.write(f"u{user},{f'portal-{rank % 20}' if lot < 0.2 else f'{interest}-{rank}{lasts}'}\n")


def events_of(old: str, new: str) -> list[str]:
    """Each event, with the interest that names its segment."""
    events = []
    for own in segmill(f"diff {old} {new} --json").json["segments"]:
        stages = [stage for stage in (own["old"], own["new"]) if stage]
        if own["event"] != "kept" or stages[0]["segment"] != stages[1]["segment"]:
            events.append(f"{stages[0]['name'].split('-')[0]} {own['event']}")
    return events


def weeks(targets: Targets, _: argparse.Namespace) -> None:
    ways = {
        "pLSA": ("--topics 11", "run {week} --previous {old}"),
        "k-means": ("--method kmeans --clusters 11", "run {week} --previous {old}"),
        "CLOPE": ("--method clope --clusters 11", "run {week} --previous {old}"),
        "pLSA on three weeks": ("--topics 11", "run {window} --previous {old}"),
        "update": ("--topics 11", "update {old} {week} --decay 0.5"),
    }
    for churn in (0, 0.6):
        outcomes: dict[str, list[str]] = {name: [] for name in ways}
        for seed in range(1, 6):
            write_weeks(seed, churn)
            for name, (first, line) in ways.items():
                fresh(f"run week1.csv {first}", "model1")
                events = []
                for week in range(2, WEEKS + 1):
                    window = " ".join(f"week{own}.csv" for own in range(max(1, week - 2), week + 1))
                    fresh(line.format(week=f"week{week}.csv", window=window, old=f"model{week - 1}"), f"model{week}")
                    events += events_of(f"model{week - 1}", f"model{week}")
                outcomes[name].append(", ".join(events))
        for name, found in outcomes.items():
            others = [own or "none" for own in found if own != "0 born, 1 died"]
            text = f"{name}, {churn:.0%} of the items new each week: {5 - len(others)} of 5 give just the two events"
            if name == "pLSA":
                targets.check(not others, "; ".join([text, *others]))
            else:
                targets.note("; ".join([text, *others]))
    remove(*(f"{stem}{week}{end}" for week in range(1, WEEKS + 1) for stem, end in (("week", ".csv"), ("model", ""))))


def write_halves(source: Path) -> None:
    """Two logs of the same users, each with four fifths of their visits."""
    draw = random.Random(1)
    segmill(f"import {source} -o real {'--format adjacency' if 'gowalla' in str(source) else ''}")
    segmill("export real -o cells")
    with open(WORK / "cells/events.csv") as cells, open(WORK / "a.csv", "w") as a, open(WORK / "b.csv", "w") as b:
        for number, row in enumerate(cells):
            lot = draw.random() if number else 0.5
            a.write(row if lot < 0.8 else "")
            b.write(row if lot > 0.2 else "")
    remove("real", "cells")


def real(targets: Targets, options: argparse.Namespace) -> None:
    for source in (options.data / "gowalla/train.txt.gz", options.data / "msweb/visits.csv.gz"):
        write_halves(source)
        for flags in ("--topics 30", "--method kmeans --clusters 30", "--method clope"):
            fresh(f"run a.csv {flags}", "a")
            figures = []
            for previous in ("", "--previous a"):
                score = fresh(f"run b.csv {flags} {previous}", "b").json["fit"]
                changes = segmill("diff a b --json").json
                events = Counter(own["event"] for own in changes["segments"])
                stayed = changes["users"]["stayed"] / (changes["users"]["stayed"] + changes["users"]["moved"])
                quality = score.get("inertia") or score.get("profit") or score["held_out"]["perplexity"]
                figures.append(f"{dict(events)}, {stayed:.1%} of users stay, fit {quality:.5g}")
            targets.note(f"{source.parent.name} {flags}: afresh {figures[0]}; with --previous {figures[1]}")
    remove("a", "b", "a.csv", "b.csv")


if __name__ == "__main__":
    main(__doc__, merge, update, weeks, real)
