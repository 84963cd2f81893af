#!/usr/bin/env python3
"""Measure the installed Python package beside the command, and a fit on a local Dask cluster beside one process."""

import argparse
import os
import time
from collections.abc import Callable
from functools import partial
from statistics import median

import numpy
import pandas
import segmill as package
from distributed import Client, LocalCluster
from harness import ROOT, WORK, Targets, fresh, main, make_data, remove, segmill
from segmill.dask import fit as fit_on

TURNS = 3


def seconds(call: Callable[[], object]) -> float:
    remove("ours")
    os.sync()
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def results(folder: str) -> dict[str, int]:
    files = (path for path in (WORK / folder).rglob("[!.]*") if path.is_file())
    return {str(path.relative_to(WORK / folder)): hash(path.read_bytes()) for path in files}


def calls(targets: Targets, options: argparse.Namespace) -> None:
    make_data("full", "--csv")
    logs = [
        (ROOT / "fixtures/visits.csv", 6, 15),
        (options.data / "msweb/visits.csv.gz", 20, 7),
        (WORK / "full.csv", 100, 7),
    ]
    for log, topics, turns in logs:
        sources = {"path": log, "pandas": pandas.read_csv(log)}
        times: dict[str, list[float]] = {name: [] for name in ["command", *sources]}
        is_same = True
        for _ in range(turns):
            times["command"].append(fresh(f"run {log} --topics {topics} --quiet", "theirs").seconds)
            for name, source in sources.items():
                times[name].append(
                    seconds(partial(package.run, source, WORK / "ours", topics=topics, threads=2, quiet=True))
                )
                is_same &= results("ours") == results("theirs")
        command = median(times.pop("command"))
        for name, own in times.items():
            text = f"run on {log.name}, as {name}: {median(own):.3f} s against the command's {command:.3f}"
            targets.check(median(own) <= 1.05 * command, f"{text} (at most 5% more)")
        targets.check(is_same, "  the same bytes")
        assign = partial(package.Model(WORK / "theirs").assign, WORK / "theirs/dataset", threads=2, quiet=True)
        pairs = [
            (seconds(assign), segmill("assign theirs theirs/dataset --threads 2 --quiet").seconds) for _ in range(turns)
        ]
        ours, theirs = map(median, zip(*pairs))
        targets.check(ours <= 1.05 * theirs, f"  assign, to a data frame: {ours:.3f} s against {theirs:.3f}")
    remove("ours", "theirs")


def cluster(targets: Targets, _: argparse.Namespace) -> None:
    make_data("full", "--csv")
    segmill("import full.train.npz -o train")
    pairs, models = [], []
    for workers in (1, 4, 2):
        with (
            LocalCluster(n_workers=workers, threads_per_worker=1, dashboard_address=None) as own,
            Client(own) as client,
        ):
            client.run(exec, "import segmill.dask")
            fit = partial(fit_on, client, WORK / "train", WORK / "ours", topics=100, threads=2, quiet=True)
            for _turn in range(TURNS if workers == 2 else 1):
                pairs.append((seconds(fit), fresh("fit plsa train --topics 100", "theirs").seconds))
            models.append(results("ours"))
            if workers == 2:
                passes = [round(one["seconds"], 2) for one in (fit(fresh=True).result or {})["passes"]]
    targets.check(models[0] == models[1] == models[2], "1, 2 and 4 workers give the same bytes")
    scores = [
        one["test"]["perplexity"] for one in segmill("evaluate ours theirs --test full.test.npz --json").json["models"]
    ]
    targets.check(
        abs(scores[0] / scores[1] - 1) <= 0.005, f"perplexity {scores[0]:.2f} against one process's {scores[1]:.2f}"
    )
    ours, theirs = map(median, zip(*pairs[-TURNS:]))
    targets.check(
        ours <= 1.5 * theirs, f"two workers: {ours:.2f} s against {theirs:.2f}: {ours / theirs:.2f}x (at most 1.5)"
    )
    targets.note(f"  their passes take {passes} s; one worker takes {pairs[0][0]:.2f} s in all")
    remove("train", "ours", "theirs")


def costs(targets: Targets, _: argparse.Namespace) -> None:
    """The two rates of docs/cluster.md's model come from the first two fits, and it has to predict the others."""
    make_data("full", "--csv")
    datasets = {
        name: segmill(f"import full.{file} -o {name} --json").json
        for name, file in [("train", "train.npz"), ("whole", "csv")]
    }
    cases = [("train", 100, 4), ("train", 100, 32), ("train", 100, 16), ("train", 300, 8), ("whole", 100, 4)]
    terms, times = [], []
    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as own, Client(own) as client:
        for name, topics, shards in cases:
            remove("ours")
            model = fit_on(client, WORK / name, WORK / "ours", topics=topics, shards=shards, passes=5, quiet=True)
            times.append(median(one["seconds"] for one in (model.result or {})["passes"]))
            shape = datasets[name]
            tables = (11 * shards - 20) / 3 * shape["items"] + 2 * shape["users"]
            terms.append([shape["cells"] * topics / 2, 4 * topics * (tables / 2 + 6 * shape["items"])])
    rates = numpy.linalg.solve(terms[:2], times[:2])
    targets.note(f"{rates[0] * 1e9:.2f} ns for a cell and a topic; {1e-9 / rates[1]:.2f} GB/s of tables")
    for case, measured, predicted in zip(cases, times, terms @ rates):
        targets.note(
            "{}, K = {}, {} shards".format(*case) + f": a pass takes {measured:.2f} s; the model says {predicted:.2f}"
        )
    remove("train", "whole", "ours")


if __name__ == "__main__":
    main(__doc__, calls, cluster, costs)
