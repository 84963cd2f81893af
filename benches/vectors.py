#!/usr/bin/env python3
"""LSA and k-means beside scikit-learn's (`peers`), and every method on the same data (`table`).

docs/performance.md and docs/methods.md explain the figures.
"""

import argparse
import zlib
from statistics import median

from harness import WORK, Run, Targets, fresh, main, make_data, remove, segmill, yardstick

# In order: each may read what an earlier one wrote.
FITS = {
    "plsa": "plsa known --topics 30",
    "clope": "clope known --clusters 30",
    "kmeans": "kmeans known --clusters 30",
    "spherical": "kmeans known --clusters 30 --metric spherical",
    "lsa": "lsa known --dimensions 30",
    "pca": "pca known --dimensions 30",
    "on-lsa": "kmeans known --clusters 30 --vectors lsa",
    "of-items": "kmeans known --clusters 30 --vectors lsa --of items",
    "dbscan": "dbscan known --vectors lsa",
    "affinity": "affinity known --vectors lsa",
    "recommender": "recommender known",
}


def timed(runs: list[Run]) -> tuple[float, str]:
    seconds = median(run.seconds for run in runs)
    return seconds, f"{seconds:.2f} s, {runs[0].peak_mib:.0f} MiB"


def peer(job: str, repeats: int) -> tuple[float, dict[str, float], str]:
    runs = [yardstick(f"baselines.py {job} full.train.npz").json for _ in range(repeats)]
    seconds = median(run["seconds"] for run in runs)
    return seconds, runs[0], f"{seconds:.2f} s, {runs[0]['peak_mib']} MiB"


def peers(targets: Targets, _: argparse.Namespace) -> None:
    make_data("full", "--csv")
    segmill("import full.train.npz -o train")
    runs = [fresh("fit lsa train --dimensions 100", "model") for _ in range(5)]
    (ours, text), (theirs, svd, other) = timed(runs), peer("svd", 3)
    targets.check(3 * ours <= theirs, f"LSA: {text}; TruncatedSVD {other}: {theirs / ours:.1f}x (at least 3)")
    captured = runs[0].json["sum_of_squares"]
    targets.check(captured >= svd["sum_of_squares"], f"  captures {captured:.0f}, against {svd['sum_of_squares']:.0f}")

    runs = [fresh(f"fit kmeans train --clusters 100 --seed {seed}", "model") for seed in range(1, 6)]
    (ours, text), (theirs, batched, other) = timed(runs), peer("minibatch", 3)
    targets.check(2 * ours <= theirs, f"k-means: {text}; MiniBatchKMeans {other}: {theirs / ours:.1f}x (at least 2)")
    inertias, (_time, full, other) = [run.json["inertia"] for run in runs], peer("kmeans", 1)
    text = f"  inertia {min(inertias):.0f} to {max(inertias):.0f} over five seeds; MiniBatchKMeans {batched['inertia']:.0f}"
    targets.check(max(inertias) <= full["inertia"], f"{text}; KMeans {full['inertia']:.0f} in {other}")

    fresh("fit lsa train", "lsa")
    for fit in ("pca train", "kmeans train --clusters 100 --vectors lsa", "dbscan train", "affinity train"):
        targets.note(f"fit {fit}: {timed([fresh(f'fit {fit}', 'model')])[1]}")
    remove("train", "model", "lsa")


def table(targets: Targets, _: argparse.Namespace) -> None:
    segmill("generate -o all.csv --overwrite --truth truth --users 30000 --items 8000 --topics 30")
    with open(WORK / "all.csv") as log, open(WORK / "known.csv", "w") as known, open(WORK / "test.csv", "w") as test:
        header = next(log)
        for part in (known, test):
            part.write(header)
        for line in log:
            (test if zlib.crc32(",".join(line.split(",")[:2]).encode()) % 10 == 0 else known).write(line)
    strongest: dict[str, tuple[float, str]] = {}
    for line in (WORK / "truth/users.csv").read_text().splitlines()[1:]:
        user, interest, share = line.split(",")
        strongest[user] = max(strongest.get(user, (0.0, "")), (float(share), interest))
    (WORK / "classes.csv").write_text("".join(f"{user},{own}\n" for user, (_share, own) in strongest.items()))
    segmill("import known.csv -o known")
    targets.note("seconds: " + ", ".join(f"{out} {fresh(f'fit {fit}', out).seconds:.1f}" for out, fit in FITS.items()))
    given = "--test test.csv --data known --history known --classes classes.csv --categories truth/items.csv"
    print(segmill(f"evaluate {' '.join(FITS)} {given}").out)
    remove("known", "truth", *FITS, "all.csv", "known.csv", "test.csv", "classes.csv")


if __name__ == "__main__":
    main(__doc__, peers, table)
