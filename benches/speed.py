#!/usr/bin/env python3
"""segmill beside its peers, one program at a time. docs/performance.md explains the figures."""

import argparse
import os
from statistics import median

from harness import ROOT, Run, Targets, fresh, main, make_data, measure, remove, segmill, yardstick

TRIES = 5
PASSES = 10
LIMITS = ROOT / "target/release/examples/limits"
FIT = f"fit plsa {{}} -o model --topics 100 --algorithm em --passes {PASSES} --fresh --json --threads {{}}"


def pass_seconds(fit: Run) -> float:
    return float(sum(one["seconds"] for one in fit.json["passes"]) / PASSES)


def shape(run: Run) -> tuple[int, int, int]:
    return run.json["users"], run.json["items"], run.json["cells"]


def importing(targets: Targets, _: argparse.Namespace) -> None:
    make_data("full", "--csv")
    ours, theirs = [], []
    for _turn in range(3):
        theirs.append(yardstick("baselines.py duckdb full.csv").json)
        remove("whole")
        ours.append(segmill("import full.csv -o whole --threads 2 --json"))
    seconds, peak = median(run.seconds for run in ours), max(run.peak_mib for run in ours)
    peer_seconds, peer_peak = median(run["seconds"] for run in theirs), min(run["peak_mib"] for run in theirs)
    ratio = peer_seconds / seconds
    targets.check(ratio >= 2, f"import: {seconds:.2f} s, DuckDB {peer_seconds:.2f} s: {ratio:.1f}x (at least 2)")
    targets.check(peak <= peer_peak / 4, f"import: {peak:.0f} MiB, DuckDB {peer_peak} MiB (at most a quarter)")
    targets.check(shape(ours[0]) == (224_679, 586_624, 20_601_805), f"the whole yardstick is {shape(ours[0])}")
    reduced = segmill("reduce whole -o reduced --preset published --fresh --json")
    first_step = reduced.json["reductions"][0]["after"][0]["items"]
    is_right = (first_step, shape(reduced)) == (100_032, (210_502, 47_819, 12_198_791))
    targets.check(is_right, f"reduced in {reduced.seconds:.2f} s to {first_step} items, then to {shape(reduced)}")
    remove("whole", "reduced")


def passes(targets: Targets, _: argparse.Namespace) -> None:
    make_data("full", "--csv")
    segmill("import full.train.npz -o train")
    peer = yardstick(f"peers.py bigartm full.train.npz --inner 1 --batch 10000 --weight log --passes {PASSES}").json
    peer_pass = sum(peer["seconds"]) / PASSES
    core = {min(os.sched_getaffinity(0))}
    two, one, avx2 = [], [], []
    for _turn in range(TRIES):
        two.append(segmill(FIT.format("train", 2)))
        one.append(segmill(FIT.format("train", 1), preexec_fn=lambda: os.sched_setaffinity(0, core)))
        avx2.append(segmill(FIT.format("train", 2), env=os.environ | {"SEGMILL_SIMD": "avx2"}))
    ours, alone, narrow = (median(map(pass_seconds, runs)) for runs in (two, one, avx2))
    ratio, whole = peer_pass / ours, median(run.seconds for run in two)
    targets.check(ratio >= 30, f"a pass: {ours:.3f} s, BigARTM {peer_pass:.2f} s: {ratio:.1f}x (at least 30)")
    targets.check(alone / ours >= 1.8, f"a pass on one core: {alone:.3f} s: {alone / ours:.2f}x (at least 1.8)")
    targets.note(
        f"that is with {two[0].json['instruction_set']}; with {avx2[0].json['instruction_set']}: {narrow:.3f} s"
    )
    targets.note(f"the whole command: {whole:.2f} s, {PASSES * peer_pass / whole:.1f}x BigARTM's passes alone")
    targets.note(f"peak memory: {max(run.peak_mib for run in two):.0f} MiB, BigARTM {peer['peak_mib']} MiB")
    remove("train", "model")


def kernel(targets: Targets, _: argparse.Namespace) -> None:
    """A cell takes two rows of 112 numbers, and three products with each number of one."""
    make_data("full", "--csv")
    cells = segmill("import full.train.npz -o train --json").json["cells"]
    for level in ([], ["avx2"]):
        environment = os.environ | {"SEGMILL_SIMD": "".join(level)}
        turns = [
            (measure([str(LIMITS), "train", *level]).json, segmill(FIT.format("train", 2), env=environment))
            for _turn in range(3)
        ]
        best, name = (
            min((own for own, _fit in turns), key=lambda own: own["bare_pass"]),
            turns[0][1].json["instruction_set"],
        )
        ours = min(one["seconds"] for _own, fit in turns for one in fit.json["passes"])
        rates = ", ".join(f"{rate / 1e9:.0f} from {kib} KiB" for kib, rate in best["gathered_by_kib"].items())
        targets.note(f"{name}, at best: {best['products'] / 1e9:.0f} G products a second; GB/s gathered: {rates}")
        gathered, products = (count * 112 * cells / ours / 1e9 for count in (2 * 4, 3))
        targets.note(f"  the best pass: {ours:.3f} s, {products:.0f} G products a second, {gathered:.0f} GB/s")
        targets.note(f"  its gathers alone: {best['bare_pass']:.3f} s, which is {best['bare_pass'] / ours:.0%} of it")
    remove("train", "model")


def small_passes(targets: Targets, _: argparse.Namespace) -> None:
    make_data("small", "--scale 0.1")
    segmill("import small.train.npz -o small")
    ours = median(pass_seconds(segmill(FIT.format("small", 2))) for _ in range(TRIES))
    targets.note(f"a pass on the small yardstick: {ours:.4f} s")
    for peer in ("bigartm", "enstop", "sklearn"):
        seconds = yardstick(f"peers.py {peer} small.train.npz --batch 10000 --weight log").json["seconds_per_pass"]
        targets.note(f"  {peer}: {seconds:.3f} s: {seconds / ours:.0f}x")
    remove("small", "model")


def main_job(targets: Targets, options: argparse.Namespace) -> None:
    make_data("full", "--csv")
    turns = [
        (yardstick("baselines.py duckdb full.csv").json, fresh("run full.csv --topics 100", "run")) for _ in range(3)
    ]
    ours = median(run.seconds for _, run in turns)
    load, reading = (median(peer[key] for peer, _ in turns) for key in ("seconds", "reading_seconds"))
    text = f"run --topics 100: {ours:.1f} s, {turns[0][1].peak_mib:.0f} MiB; DuckDB's load {load:.1f} s"
    targets.check(ours <= 2 * load, f"{text}: {ours / load:.2f}x (at most 2); its read_csv alone {reading:.1f} s")
    for flags in ("", "--topics 100 --memory 64MiB"):
        run = fresh(f"run full.csv {flags}", "run")
        targets.note(f"run {flags}: {run.seconds:.1f} s, {run.peak_mib:.0f} MiB, {run.json['fit']['topics']} topics")
    small = median(fresh(f"run {options.data}/msweb/visits.csv.gz", "run").seconds for _ in range(9))
    targets.check(small < 1, f"run on msweb: {small:.2f} s (under 1)")
    helping = 1000 * median(segmill("--help").seconds for _ in range(99))
    targets.check(helping < 10, f"--help: {helping:.1f} ms (under 10)")
    remove("run")


if __name__ == "__main__":
    main(__doc__, importing, passes, kernel, small_passes, main_job)
