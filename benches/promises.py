#!/usr/bin/env python3
"""Check the promises from outside the process: the memory ceiling, identical bytes, and resuming after a kill.

The parts `ceiling` and `soak` time nothing and need only the binary. The others generate gigabytes.
A new command joins COMMANDS, and a new method joins the fits there.
"""

import argparse
import random
import re
import signal
import subprocess
import time
from statistics import median

from harness import MIB, SEGMILL, WORK, Run, Targets, digest, fresh, make_data, remove, segmill
from odd_logs import write_access_log, write_huge_users, write_later, write_long_names, write_pages

# Logs that strain different tables, each with the topics to fit and any flags that generate it.
SHAPES = {
    "many-items": (100, "--users 40000 --items 300000 --topics 20"),
    "many-users": (20, "--users 1500000 --items 3000 --visits 3"),
    "many-topics": (1000, "--users 3000 --items 20000"),
    "long-names": (10, ""),
    "huge-users": (50, ""),
    "small": (24, "--users 6000 --items 300000 --topics 20"),
}
# In order: each may read what an earlier one wrote. {out} is the file or folder that the command writes.
COMMANDS = {
    "import": "import {log} -o {out}",
    "packed": "import {log} -o {out} --compress",
    "stats": "stats import",
    "reduce": "reduce import -o {out}",
    "em": "fit plsa import -o {out} --topics {topics} --algorithm em --passes 3",
    "everyone": "fit plsa reduce --everyone packed -o {out} --topics {topics} --passes 2",
    "default": "fit plsa reduce -o {out} --topics {topics}",
    "chosen": "fit plsa reduce -o {out}",
    "tree": "fit plsa reduce --everyone import -o {out} --topics 4 --subtopics",
    "leksin": "fit plsa import -o {out} --topics {topics} --algorithm symmetric --init representatives --zeroing --passes 1",
    "restarts": "fit plsa reduce -o {out} --topics 8 --init random --restarts 2",
    "clope": "fit clope import -o {out} --repulsion 2 --max-clusters 700 --passes 2",
    "searched": "fit clope reduce --everyone packed -o {out} --clusters 4 --max-clusters 20 --passes 2",
    "lsa": "fit lsa import -o {out} --dimensions {topics} --passes 2",
    "pca": "fit pca reduce --everyone packed -o {out} --dimensions 8 --weight tfidf --passes 3",
    "kmeans": "fit kmeans import -o {out} --clusters {topics} --passes 2",
    "batches": "fit kmeans reduce --everyone packed -o {out} --clusters 7 --batch-size 50000 --restarts 2 --passes 2",
    "of-items": "fit kmeans import --of items -o {out} --clusters 12 --passes 2",
    "on-vectors": "fit kmeans import --vectors lsa -o {out} --clusters {topics} --passes 2",
    "dbscan": "fit dbscan reduce --everyone packed --vectors pca -o {out} --neighbours 8",
    "affinity": "fit affinity reduce --of items -o {out} --neighbours 8 --passes 20",
    "dimensions": "show lsa --top 50 --json",
    "vectors": "export pca -o {out} --format parquet",
    "narrow": "export of-items -o {out}",
    "weighted": "export import -o {out} --weight tfidf --format npy",
    "ranker": "fit recommender reduce --everyone packed -o {out} --dimensions 16",
    "assign": "assign everyone import",
    "profiles": "assign everyone reduce --profiles",
    "assign-vectors": "assign on-vectors reduce --json",
    "recommend": "recommend ranker --all --top 2",
    "by-topics": "recommend everyone --new reduce --top 2",
    "audience": "audience em --segment 1 --min-share 0",
    "similar": "similar pca --all --top 3",
    # Every pair of a user's items is compared, so the largest users would take many minutes.
    "short": "reduce import -o {out} --max-user-items 5000",
    "fisher": "similar short --all --by fisher --top 3",
    "expand": "expand searched --top 1",
    "histograms": "export searched -o {out} --format parquet",
    "evaluate": "evaluate em searched default --test reduce --json",
    "show": "show tree",
    "verify": "verify em",
    "tables": "export em -o {out}",
    "arrays": "export em -o {out} --format npy",
    "events": "export reduce -o {out}",
    "parquet": "export import -o {out} --format parquet",
    "columns": "import parquet/events.parquet -o {out} --item-label user --aggregate mean --exclude-items *7",
    "matrix": "export packed -o {out} --format npy",
    "label": "label em --categories tables/item_profiles.csv --pages pages.csv --attributes tables/segments.csv --json",
    "report": "report em searched pca --data import -o {out}",
    "of-clusters": "report clope -o {out}",
    "plots": "stats import --html {out}",
    "map": "map everyone --users",
    "later": "import later.csv -o {out}",
    "merge": "merge packed later -o {out}",
    "update": "update everyone later -o {out} --decay 0.9",
    "diff": "diff em update --json",
    "movers": "diff clope kmeans --users",
    "sequel": "fit plsa later --previous everyone -o {out} --passes 1",
    "warm": "fit kmeans later --previous kmeans -o {out} --passes 2",
    "kept": "fit clope later --previous searched -o {out} --passes 2",
    "forget": "forget packed --users gone.csv -o {out}",
    "forgotten": "forget searched --users gone.csv -o {out}",
}
# The commands of `--sample`, which CI runs on one shape: one for each method and stage, with those that they read.
SAMPLE_SHAPE = "small"
# `--sample` measures the test profile's binary, whose code is twice as large as the release's and counts as resident.
SAMPLE_CODE_ALLOWANCE_MIB = 6
SAMPLE_COMMANDS = {
    *("import", "packed", "stats", "reduce"),
    *("em", "everyone", "clope", "pca", "of-items", "dbscan", "affinity", "ranker"),
    *("assign", "recommend", "similar", "tables", "label", "of-clusters", "map"),
    *("later", "merge", "update", "diff", "forget"),
}


def write_odd_log(shape: str) -> None:
    if flags := SHAPES[shape][1]:
        segmill(f"generate -o odd.csv --overwrite {flags}")
    elif shape == "long-names":
        write_long_names("odd.csv")
    else:
        write_huge_users("odd.csv")


def at_least_budget(line: str, targets: Targets) -> tuple[Run, int]:
    """Run under the least budget that the command accepts, which is found by doing as its refusals say.

    A budget that is named as sufficient and then refused counts as a miss.
    """
    budget = 32
    is_named_sufficient = False
    while (run := segmill(f"{line} --memory {budget}MiB --threads 7", check=False)).status != 0:
        named = re.search(r"--memory (\d+)MiB(.*)", run.err)
        if run.status != 2 or not named or int(named[1]) <= budget:
            raise SystemExit(f"{line} under {budget}MiB:\n{run.err}")
        if is_named_sufficient:
            targets.check(False, f"{line}: {budget} MiB was named as sufficient, and then {named[1]} MiB")
        budget = int(named[1])
        is_named_sufficient = "lower bound" not in named[2]
    return run, budget


def ceiling(targets: Targets, options: argparse.Namespace) -> None:
    allowance_mib = SAMPLE_CODE_ALLOWANCE_MIB if options.sample else 0
    selected_commands = SAMPLE_COMMANDS if options.sample else options.only
    for shape in [SAMPLE_SHAPE] if options.sample else options.shapes:
        topics = SHAPES[shape][0]
        write_odd_log(shape)
        write_pages("odd.csv")
        write_later("odd.csv")
        for name, command in COMMANDS.items():
            if selected_commands and name not in selected_commands:
                continue
            roomy = segmill(command.format(log="odd.csv", topics=topics, out=name) + " --threads 1")
            tight, budget = at_least_budget(command.format(log="odd.csv", topics=topics, out="tight"), targets)
            is_same = (
                digest(name) == digest("tight") if "{out}" in command else name == "verify" or roomy.out == tight.out
            )
            figures = f"{tight.peak_mib:.0f} of {budget} MiB, {'the same' if is_same else 'OTHER'} bytes"
            targets.check(tight.peak_mib <= budget + allowance_mib and is_same, f"{shape}, {name}: {figures}")
            remove("tight")
            del roomy, tight
        remove(*COMMANDS, "pages.csv", "later.csv", "gone.csv")
    segmill("generate -o odd.csv --overwrite --users 9000 --items 20000 --visits 8")
    write_access_log("odd.log")
    for command in (
        "run odd.csv -o lone --method clope --repulsion 3 --json",
        "show lone --top 50",
        "export lone -o tight --format parquet",
        "expand lone --pages odd.csv --page count --count none",
        "run odd.log -o lone --fresh --topics 5 --since 2026 --exclude-items *7",
    ):
        run, budget = at_least_budget(command, targets)
        targets.check(run.peak_mib <= budget + allowance_mib, f"{command}: {run.peak_mib:.0f} of {budget} MiB")
    remove("lone", "tight", "odd.log", "odd.csv")
    if options.sample:
        return
    segmill("generate -o known.csv --overwrite --truth known --users 200000 --items 300000 --visits 10")
    segmill("run known.csv -o judged --topics 100")
    for command in (
        "generate -o odd.csv --overwrite --truth truth --users 100000 --items 2000000",
        "evaluate judged --test known.csv --truth known --categories known/items.csv",
        "disk-bench . --size 64MiB",
    ):
        run, budget = at_least_budget(command, targets)
        targets.check(run.peak_mib <= budget, f"{command.split()[0]}: {run.peak_mib:.0f} of {budget} MiB")
    remove("known", "judged", "truth", "odd.csv", "known.csv")


def start(line: str) -> subprocess.Popen[str]:
    return subprocess.Popen(
        [SEGMILL, *line.split()], cwd=WORK, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )


def stop_after(line: str, seconds: float, how: signal.Signals) -> tuple[int, float, str]:
    """Start a command and signal it. Returns its status, how long it took to go, and its notes."""
    child = start(line)
    time.sleep(seconds)
    child.send_signal(how)
    sent = time.perf_counter()
    notes = child.communicate()[1]
    return child.returncode, time.perf_counter() - sent, notes


def soak(targets: Targets, options: argparse.Namespace) -> None:
    user_count = 9000 if options.sample else 30000
    segmill(f"generate -o soak.csv --overwrite --users {user_count} --items {5 * user_count} --topics 10 --visits 60")
    for flags in ("--topics 5 --subtopics 3", "--method clope --clusters 4", "--method kmeans --restarts 2"):
        kill_again_and_again(f"run soak.csv -o soak --passes 4 {flags}", targets, options)
    segmill("run soak.csv -o earlier --topics 10 --fresh")
    write_later("soak.csv")
    kill_again_and_again("run earlier/dataset later.csv -o soak --previous earlier", targets, options)
    kill_again_and_again("update earlier later.csv -o soak --passes 3", targets, options)
    remove("soak.csv", "earlier", "later.csv", "gone.csv")


def kill_again_and_again(line: str, targets: Targets, options: argparse.Namespace) -> None:
    remove("soak")
    length, expected = segmill(f"{line} --checkpoint-every 0s").seconds, digest("soak")
    draw = random.Random(options.seed)
    kills = finished = wrong = resumed = 0
    # A few kills may all precede the first checkpoint, so there are more until one has been resumed from.
    while kills < (options.kills if resumed else 10 * options.kills):
        remove("soak")
        # The same run is killed again and again, under other limits each time, until it gets through.
        while True:
            limits = f"--memory {draw.choice([48, 64, 1000])}MiB --threads {draw.choice([1, 2, 7])}"
            every = f"--checkpoint-every {draw.choice(['0s', '0s', '20ms'])}"
            status, _, notes = stop_after(f"{line} {limits} {every}", draw.uniform(0, 0.6 * length), signal.SIGKILL)
            resumed += "Resuming" in notes
            if status != -signal.SIGKILL:
                break
            kills += 1
        finished += 1
        wrong += status != 0 or digest("soak") != expected
    targets.check(
        wrong == 0 and resumed > 0,
        f"{line}: {kills} kills, {resumed} resumed from a checkpoint: {wrong} of {finished} results differ",
    )
    remove("soak")


def warm(name: str) -> None:
    """Read a log once, so that the logs being compared are equally in the system's cache."""
    with open(WORK / name, "rb", buffering=0) as log:
        while log.read(MIB):
            pass


def yardstick(targets: Targets, _: argparse.Namespace) -> None:
    make_data("full", "--csv")
    segmill("import full.csv -o whole")
    fit = "fit plsa whole --topics 100 --algorithm em --passes 10"
    pairs = [(fresh(fit, "roomy"), fresh(f"{fit} --memory 128MiB", "tight")) for _ in range(3)]
    roomy, tight = (median(run.seconds for run in runs) for runs in zip(*pairs))
    peak = max(run.peak_mib for _, run in pairs)
    targets.check(
        peak <= 128, f"the whole yardstick, K = 100: {peak:.0f} of 128 MiB (unconstrained: {pairs[0][0].peak_mib:.0f})"
    )
    targets.check(tight <= 3 * roomy, f"  {tight:.1f} s against {roomy:.1f} s: {tight / roomy:.2f}x (at most 3)")
    targets.check(digest("roomy") == digest("tight"), "  the same bytes")

    evicted = "fit plsa whole --topics 100 --algorithm em --memory 128MiB --evict --passes"
    one, three = fresh(f"{evicted} 1", "tight"), fresh(f"{evicted} 3", "tight")
    read, seconds = (three.disk_read_mib - one.disk_read_mib) / 2, three.json["passes"][-1]["seconds"]
    wanted = segmill("disk-bench . --dataset whole --memory 128MiB --json").json
    holds = wanted["advice"]["bytes"] / MIB
    targets.check(three.peak_mib <= 128, f"  with no page cache: {three.peak_mib:.0f} MiB, and {seconds:.1f} s a pass")
    targets.note(f"  a pass then reads {read:.0f} MiB from the disk, and uses {holds:.0f} MiB")
    for job in ("cold_verify", "cold_pass"):
        share, is_bound = wanted[job]["share_of_disk"], wanted[job]["bound_by_disk"]
        text = f"{job}: {share:.0%} of {wanted['sequential_rate'] / MIB:.0f} MiB/s, bound by the {'disk' if is_bound else 'processors'}"
        targets.check(share >= 0.8 or not is_bound, f"{text} (at least 80% if by the disk)")

    run = "run full.csv --topics 100 --passes 10"
    roomy_run, tight_run = fresh(run, "roomy"), fresh(f"{run} --memory 64MiB", "tight")
    times = f"{tight_run.seconds:.1f} s (unconstrained: {roomy_run.peak_mib:.0f} MiB, {roomy_run.seconds:.1f} s)"
    targets.check(tight_run.peak_mib <= 64, f"run on the CSV: {tight_run.peak_mib:.0f} of 64 MiB, {times}")
    targets.check(digest("roomy") == digest("tight"), "  the same bytes")

    remove("tight")
    stops = [
        stop_after(f"{run} -o tight --memory 64MiB --threads 2", 0.3 * (1 + turn), signal.SIGINT) for turn in range(5)
    ]
    slowest = max(seconds for _, seconds, _ in stops)
    targets.check(
        slowest <= 2 and {status for status, _, _ in stops} <= {0, 130},
        f"  Ctrl-C stops it within {slowest:.2f} s (at most 2)",
    )
    segmill(f"{run} -o tight")
    targets.check(digest("roomy") == digest("tight"), "  and it goes on to the same bytes")

    long_fit = fresh("fit plsa whole --topics 100 --algorithm em --passes 150 --memory 128MiB", "tight")
    outside = long_fit.seconds - sum(one["seconds"] for one in long_fit.json["passes"])
    usual = median(run.seconds - sum(one["seconds"] for one in run.json["passes"]) for _, run in pairs)
    cost = max(outside - usual, 0) / long_fit.seconds
    targets.check(cost <= 0.05, f"checkpoints take {cost:.1%} of a fit of {long_fit.seconds:.0f} s (at most 5%)")
    remove("whole", "roomy", "tight")


def kill_after_a_checkpoint(line: str, out: str) -> tuple[int, str]:
    """Start a fit, and kill it in the work that follows its next checkpoint. Returns its status and its notes."""

    def saved() -> bytes:
        try:
            return (WORK / out / ".work" / "checkpoint.json").read_bytes()
        except FileNotFoundError:
            return b""

    before, child = saved(), start(f"{line} -o {out}")
    while child.poll() is None and saved() == before:
        time.sleep(0.01)
    time.sleep(0.1)
    child.kill()
    notes = child.communicate()[1]
    return child.returncode, notes


def methods(targets: Targets, _: argparse.Namespace) -> None:
    make_data("full", "--csv")
    segmill("import full.csv -o whole")
    for fit in (
        "fit clope whole --passes 3",
        "fit clope whole --passes 3 --repulsion 2.6 --max-clusters 1000",
        "fit lsa whole --dimensions 100",
        "fit kmeans whole --clusters 100",
        "fit recommender whole",
    ):
        roomy, tight = fresh(fit, "roomy"), fresh(f"{fit} --memory 128MiB", "tight")
        figures = f"{tight.seconds:.1f} s (unconstrained: {roomy.peak_mib:.0f} MiB, {roomy.seconds:.1f} s)"
        targets.check(tight.peak_mib <= 128, f"{fit}: {tight.peak_mib:.0f} of 128 MiB, {figures}")
        targets.check(digest("roomy") == digest("tight"), "  the same bytes")
        remove("tight")
        line = f"{fit} --memory 128MiB --checkpoint-every 0s"
        (first, _notes), (second, notes) = (kill_after_a_checkpoint(line, "tight") for _turn in range(2))
        resumed = sum("Resuming the" in own for own in (notes, segmill(f"{line} -o tight").err))
        kills, is_same = [first, second].count(-signal.SIGKILL), digest("roomy") == digest("tight")
        outcome = f"{kills} kills and {resumed} resumptions (2 of each), to {'the same' if is_same else 'OTHER'} bytes"
        targets.check(kills == resumed == 2 and is_same, f"  {outcome}")
    remove("whole", "roomy", "tight")


def tenfold(targets: Targets, _: argparse.Namespace) -> None:
    make_data("full", "--csv")
    make_data("tenfold", "--scale 10 --csv-only")
    for preset in ("auto", "none"):
        flags = f"--topics 100 --passes 10 --memory 256MiB --preset {preset}"
        warm("full.csv")
        usual = median(fresh(f"run full.csv {flags}", "tight").seconds for _ in range(3))
        warm("tenfold.csv")
        large = fresh(f"run tenfold.csv {flags}", "tight")
        fitted = f"{large.json['reduced']['items']} of {large.json['dataset']['items']} items"
        targets.check(
            large.peak_mib <= 256, f"ten times the users, --preset {preset}, {fitted}: {large.peak_mib:.0f} of 256 MiB"
        )
        text = f"  {large.seconds:.1f} s against {usual:.1f} s: {large.seconds / usual:.1f}x"
        if preset == "auto":
            targets.check(large.seconds <= 12 * usual, f"{text} (at most 12)")
        else:
            targets.note(text)
    remove("tight")


PARTS = {part.__name__: part for part in (ceiling, soak, yardstick, methods, tenfold)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--only", nargs="+", choices=COMMANDS, help="of the ceiling's commands, with those they read")
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES, help="of the ceiling's logs")
    parser.add_argument("--sample", action="store_true", help="use small logs, and SAMPLE_COMMANDS for the ceiling")
    parser.add_argument("--kills", type=int, default=40)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    results = Targets()
    for part_name in arguments.parts:
        PARTS[part_name](results, arguments)
    results.finish()
