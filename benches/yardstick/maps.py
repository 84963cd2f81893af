#!/usr/bin/env python3
"""How well a map keeps neighbours, beside the first two principal components of the same points.

usage: maps.py MAP.json EXPORT

MAP.json is from `segmill map MODEL --items --json`, and EXPORT from `segmill export MODEL --format npy`. The figure is
the share of each item's ten nearest, by Hellinger's distance between profiles, that are among its ten nearest in the plane.
"""

import csv
import json
import sys

import numpy as np
from numpy.typing import NDArray

NEAREST = 10


def nearest(points: NDArray[np.float64]) -> NDArray[np.intp]:
    squares = (points**2).sum(axis=1)
    apart = squares[:, None] + squares[None, :] - 2 * points @ points.T
    np.fill_diagonal(apart, np.inf)
    return np.argsort(apart, axis=1, kind="stable")[:, :NEAREST]


def kept(profiles: NDArray[np.float64], plane: NDArray[np.float64]) -> float:
    pairs = zip(nearest(profiles), nearest(plane))
    return float(np.mean([len(set(true) & set(shown)) for true, shown in pairs])) / NEAREST


if __name__ == "__main__":
    with open(sys.argv[1]) as drawn, open(f"{sys.argv[2]}/items.csv", newline="") as items:
        points, rows = json.load(drawn)["points"], {row["item"]: at for at, row in enumerate(csv.DictReader(items))}
    all_profiles = np.load(f"{sys.argv[2]}/topic_given_item.npy", mmap_mode="r")
    roots = np.sqrt(all_profiles[[rows[point["item"]] for point in points]].astype(np.float64))
    components = np.linalg.svd(roots - roots.mean(axis=0), full_matrices=False)[2][:2]
    places = np.array([[point["x"], point["y"]] for point in points])
    print(json.dumps({"items": len(points), "map": kept(roots, places), "pca": kept(roots, roots @ components.T)}))
