"""Fits on a local cluster of worker processes."""

import os
import signal
import subprocess
import sys
import time

import pytest
import segmill
import segmill.dask
from distributed import Client, LocalCluster

FIT = {"topics": 8, "passes": 4, "shards": 6}


@pytest.fixture(scope="module")
def client():
    options = {"threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as own:
        yield own


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    segmill.command("generate", out=folder / "log.csv", users=30_000, items=3000, topics=8, visits=12)
    everyone = segmill.Dataset.read(folder / "log.csv", folder / "all")
    return {"dataset": everyone.reduce(folder / "reduced", min_item_visitors=30), "everyone": everyone}


@pytest.fixture(scope="module")
def expected(client, data):
    return segmill.dask.fit(client, **data, **FIT)


def test_the_model_is_the_same_for_any_number_of_workers(client, data, expected, results):
    for workers in (1, 4, 2):
        client.cluster.scale(workers)
        while len(client.nthreads()) != workers:
            time.sleep(0.1)
        assert results(segmill.dask.fit(client, **data, **FIT, out=f"model{workers}").path) == results(expected.path)
    assert not list(data["dataset"].path.glob(".shards*"))


def test_it_is_the_single_machines_model_but_for_rounding(client, data, expected):
    local = data["dataset"].fit(everyone=data["everyone"], topics=8, passes=4)
    assert expected.array("topic_given_user") == pytest.approx(local.array("topic_given_user"), abs=0.01)
    likelihoods = [[own["log_likelihood"] for own in model.result["passes"]] for model in (expected, local)]
    assert likelihoods[0] == pytest.approx(likelihoods[1], rel=1e-6)
    whole = segmill.dask.fit(client, **data, **FIT | {"shards": 1}, task_memory="40MiB", scratch=".")
    assert whole.segments.equals(local.segments)


def test_a_worker_may_be_killed_during_a_pass(client, data, expected, results, monkeypatch):
    perform, mark = segmill.dask.perform, os.path.abspath("killed")

    def perform_and_die(order, *rest):
        outcome = perform(order, *rest)
        if '"profiles":{' in order and not os.path.exists(mark):
            open(mark, "w").close()
            os.kill(os.getpid(), signal.SIGKILL)
        return outcome

    submit = client.submit
    monkeypatch.setattr(client, "submit", lambda _, *rest, **options: submit(perform_and_die, *rest, **options))
    assert results(segmill.dask.fit(client, **data, **FIT, out="model").path) == results(expected.path)
    assert os.path.exists(mark)


def test_the_client_may_be_killed_between_passes(client, data, expected, results, capsys):
    options = {name: str(own.path) for name, own in data.items()} | FIT | {"out": "model", "checkpoint_every": "0s"}
    script = f"""
import os, distributed, segmill.dask
carry_out, rounds = segmill.dask.Cluster.carry_out, iter(range(3))
segmill.dask.Cluster.carry_out = lambda *own: carry_out(*own) if next(rounds) < 2 else os.kill(os.getpid(), 9)
segmill.dask.fit(distributed.Client({client.scheduler.address!r}), **{options})
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert results(segmill.dask.fit(client, **options).path) == results(expected.path)
    assert "Resuming the fit after pass 2" in capsys.readouterr().err
    assert not list(data["dataset"].path.glob(".shards*"))


def test_what_cannot_be_shared_out_is_refused(client, data):
    with pytest.raises(ValueError, match="one machine"):
        segmill.dask.fit(client, **data, subtopics=True)
    with pytest.raises(MemoryError, match="task_memory"):
        segmill.dask.fit(client, **data, **FIT, task_memory="1MiB")
