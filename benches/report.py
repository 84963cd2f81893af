#!/usr/bin/env python3
"""The report's size and time, the categories that `label` finds, and how well the maps keep neighbours.

docs/performance.md explains the figures.
"""

import argparse
import random
from collections import Counter
from itertools import accumulate
from pathlib import Path
from statistics import median

from harness import WORK, Targets, fresh, main, make_data, remove, segmill, yardstick

SITES = 400
USERS = 30_000


def size(targets: Targets, _: argparse.Namespace) -> None:
    make_data("full", "--csv")
    for topics, fit_flags in ((100, ""), (1000, "--passes 2")):
        fresh(f"run full.csv --topics {topics} {fit_flags}", "run")
        line = f"fit plsa run/reduced --everyone run/dataset --topics {topics} {fit_flags}"
        fit = median(fresh(line, "model").seconds for _ in range(3 if topics == 100 else 1))
        runs = [segmill("report run -o report.html --memory 64MiB --threads 2") for _ in range(5)]
        seconds, peak = median(run.seconds for run in runs), max(run.peak_mib for run in runs)
        megabytes = (WORK / "report.html").stat().st_size / 1e6
        targets.check(megabytes < 3, f"the yardstick's report, {topics} segments: {megabytes:.2f} MB (under 3)")
        targets.check(peak <= 64, f"  {peak:.0f} of 64 MiB")
        targets.check(
            seconds <= fit / 3, f"  {seconds:.2f} s; the fit, with no ceiling, takes {fit:.2f} s (at least 3x)"
        )
    remove("run", "model", "report.html")


def write_world(ut1: Path, draw: random.Random) -> dict[str, str]:
    """Writes a log with an interest for each category, and half of the directory. Returns each site's interest."""
    lists = {path.parent.name: path.read_text().split() for path in sorted(ut1.glob("*/domains"))}
    for category, domains in lists.items():
        (WORK / "half" / category).mkdir(parents=True)
        (WORK / "half" / category / "domains").write_text("\n".join(draw.sample(domains, len(domains) // 2)))
    sites = {category: draw.sample(domains, min(SITES, len(domains))) for category, domains in lists.items()}
    everywhere = draw.sample([site for own in sites.values() for site in own], 50)
    by_rank = list(accumulate(1 / rank for rank in range(1, SITES + 1)))
    appeal = [1 / (rank + 3) for rank in draw.sample(range(len(sites)), len(sites))]
    with open(WORK / "world.csv", "w") as log:
        log.write("user,item\n")
        for user in range(USERS):
            interests = [sites[own] for own in draw.choices(list(sites), appeal, k=draw.randint(1, 3))]
            for _ in range(draw.randint(5, 40)):
                own = everywhere if draw.random() < 0.2 else draw.choice(interests)
                log.write(f"u{user},{draw.choices(own, cum_weights=by_rank[: len(own)])[0]}\n")
    return {site: category for category, own in sites.items() for site in own}


def categories(targets: Targets, options: argparse.Namespace) -> None:
    for seed in (1, 2, 3):
        remove("half")
        planted = write_world(options.data / "ut1", random.Random(seed))
        fresh("run world.csv --items-as name --categories half", "run")
        segments, right, named = segmill("show run --top 50 --json").json["segments"], 0, 0
        for segment in segments:
            weights: Counter[str] = Counter()
            for own in segment["items"]:
                weights[planted[own["item"]]] += own["probability"]
            truth = weights.most_common(1)[0][0]
            right += [own["name"] for own in segment["categories"]["best"][:1]] == [truth]
            named += segment["name"].split(":")[0] == truth
        text = f"seed {seed}: of {len(segments)} segments, {right} have the right category first, and {named} as their name"
        targets.check(named >= 0.9 * len(segments), f"{text} (at least 90%)")
    remove("half", "run", "world.csv")


def maps(targets: Targets, options: argparse.Namespace) -> None:
    make_data("full", "--csv")
    logs = {
        "msweb": f"{options.data}/msweb/visits.csv.gz",
        "apache-log": f"{options.data}/apache-log/apache_logs.gz",
        "kos": f"{options.data}/kos/docword.kos.txt.gz",
        "retail": f"{options.data}/retail/retail.dat.gz",
        "gowalla": f"{options.data}/gowalla/train.txt.gz --format adjacency",
        "yardstick": "full.csv --topics 100",
    }
    for name, log in logs.items():
        topics = fresh(f"run {log}", "run").json["fit"]["topics"]
        (WORK / "map.json").write_text(segmill("map run --items --json").out)
        segmill("export run -o arrays --format npy")
        own = yardstick("maps.py map.json arrays").json
        text = f"{name}, {topics} topics, {own['items']} items: the map keeps {own['map']:.1%} of neighbours"
        targets.check(own["map"] > own["pca"], f"{text}, and two principal components {own['pca']:.1%}")
    remove("run", "arrays", "map.json")


if __name__ == "__main__":
    main(__doc__, size, categories, maps)
