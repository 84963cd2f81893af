#!/usr/bin/env python3
"""Importing ten million events in each format, beside DuckDB. docs/performance.md explains the figures."""

import os
from statistics import median

from harness import WORK, Targets, fresh, remove, yardstick

EVENTS = 10_000_000
LOGS = ("urls.csv", "events.jsonl", "events.parquet", "access.log")
TRIES = 3


def race(log: str, targets: Targets) -> None:
    pairs = [(yardstick(f"logs.py duckdb {log}").json, fresh(f"import {log}", "read")) for _ in range(TRIES)]
    theirs, ours = median(peer["seconds"] for peer, _ in pairs), median(run.seconds for _, run in pairs)
    (peer, run), size = pairs[0], (WORK / log).stat().st_size / 1e6
    figures = f"{ours:.2f} s, {run.peak_mib:.0f} MiB; DuckDB {theirs:.2f} s, {peer['peak_mib']} MiB"
    targets.check(theirs >= ours, f"{log}, {size:.0f} MB: {figures}: {theirs / ours:.1f}x (at least 1, aiming at 2)")
    found = {key: run.json[key] for key in ("items", "cells", "total")}
    targets.check(all(peer[key] == value for key, value in found.items()), f"  DuckDB also finds {found}")


if __name__ == "__main__":
    if not (WORK / LOGS[-1]).exists():
        print("Generating the logs ...", flush=True)
        yardstick(f"logs.py write {EVENTS}")
        os.sync()
    results = Targets()
    for name in LOGS:
        race(name, results)
    remove("read")
    results.finish()
