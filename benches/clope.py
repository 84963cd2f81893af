#!/usr/bin/env python3
"""CLOPE beside Weka's, and beside a pass of pLSA. docs/performance.md explains the figures.

The part `weka` needs a JDK, and Debian's package weka.
"""

import argparse
import gzip
from statistics import median

from harness import ROOT, WORK, Targets, fresh, main, make_data, measure, remove, segmill

WEKA = "/usr/share/java/weka.jar"
WEKA_SECONDS = 120
REPULSION = 2.6


def write_baskets(baskets: list[list[int]]) -> None:
    (WORK / "part.dat").write_text("".join(" ".join(map(str, basket)) + "\n" for basket in baskets))
    columns = "".join(f"@attribute i{item} numeric\n" for item in range(1 + max(map(max, baskets))))
    rows = "".join("{" + ",".join(f"{item} 1" for item in sorted(basket)) + "}\n" for basket in baskets)
    (WORK / "part.arff").write_text(f"@relation baskets\n{columns}@data\n{rows}")


def weka(targets: Targets, options: argparse.Namespace) -> None:
    with gzip.open(options.data / "retail/retail.dat.gz", "rt") as lines:
        baskets = [list(map(int, line.split())) for line in lines]
    java = ["java", "-Xmx8g", "-cp", WEKA, str(ROOT / "benches/yardstick/WekaClope.java"), "part.arff", str(REPULSION)]
    tried, size, peer = 2000, 0, {"seconds": 0.0, "clusters": 0}
    while peer["seconds"] < 0.75 * WEKA_SECONDS and size < tried:
        write_baskets(baskets[:tried])
        run = measure(["timeout", str(WEKA_SECONDS + 10), *java], check=size == 0)
        if run.status != 0 or run.json["seconds"] > WEKA_SECONDS:
            tried = (size + tried) // 2
            continue
        size, peer = tried, run.json
        # Its time grows about as the square of the baskets.
        tried = min(int(size * min(3, (0.9 * WEKA_SECONDS / peer["seconds"]) ** 0.48)), len(baskets))
    write_baskets(baskets[:size])
    reading = fresh("import part.dat --format baskets", "part").seconds
    runs = [fresh(f"fit clope part --repulsion {REPULSION}", "model") for _ in range(5)]
    ours, fit = reading + median(run.seconds for run in runs), runs[0].json
    figures = f"{ours:.2f} s with the import and {len(fit['passes'])} passes, Weka {peer['seconds']:.0f} s for 2"
    ratio = peer["seconds"] / ours
    targets.check(ratio >= 50, f"the first {size} baskets of retail: {figures}: {ratio:.0f}x (at least 50)")
    remove("part", "model")


def passes(targets: Targets, _: argparse.Namespace) -> None:
    make_data("full", "--csv")
    segmill("import full.train.npz -o train")

    def seconds(fit: str) -> list[float]:
        runs = [fresh(f"fit {fit} --passes 6", "model").json["passes"] for _ in range(3)]
        return [median(own["seconds"] for own in same) for same in zip(*runs)]

    plsa = median(seconds("plsa train --topics 100 --algorithm em"))
    targets.note(f"a pass of pLSA, K = 100: {plsa:.3f} s")
    for repulsion in (1.3, 2.0, REPULSION):
        ours = seconds(f"clope train --repulsion {repulsion} --max-clusters 1000")
        figures = f"{', '.join(f'{own:.2f}' for own in ours)} s: the slowest is {max(ours) / plsa:.1f} of those"
        targets.check(max(ours) <= 5 * plsa, f"repulsion {repulsion}, up to 1,000 clusters: {figures} (at most 5)")
    run = fresh("fit clope train", "model")
    outcome = f"repulsion {run.json['repulsion']}, {run.json['segments']} segments, {len(run.json['passes'])} passes"
    targets.note(f"with no flag: {run.seconds:.1f} s, {run.peak_mib:.0f} MiB; {outcome}")
    remove("train", "model")


if __name__ == "__main__":
    main(__doc__, weka, passes)
