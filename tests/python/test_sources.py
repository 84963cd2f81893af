"""Every kind of source gives the dataset that its CSV file does."""

import datetime
import decimal
import uuid

import numpy
import pandas
import polars
import pyarrow
import pytest
import scipy.sparse
import segmill
from segmill import Dataset

FORMS = {
    "path": lambda frame: "visits.csv",
    "pandas": lambda frame: frame,
    "objects": lambda frame: frame.astype(object),
    "categories": lambda frame: frame.astype({"user": "category", "item": "category", "count": "float32"}),
    "indexed": lambda frame: frame.set_index(["user", "item"]),
    "pieces": lambda frame: [frame[:7], polars.from_pandas(frame[7:900]), frame[900:]],
    "polars": lambda frame: polars.read_csv("visits.csv"),
    "polars categories": lambda frame: polars.read_csv("visits.csv", schema_overrides={"item": polars.Categorical}),
    "arrow": pyarrow.table,
    "stream": lambda frame: pyarrow.table(frame).to_reader(max_chunksize=37),
}


def cells(source, **options):
    return Dataset.read(source, **options).table("events").to_numpy().tolist()


@pytest.mark.parametrize("form", FORMS)
def test_a_run_gives_the_bytes_of_the_command(form, visits, shell, results, monkeypatch):
    monkeypatch.setattr("segmill._frames.PIECE_ROWS", 1500)
    shell("run visits.csv --topics 6 -o expected")
    segmill.run(FORMS[form](visits), "found", topics=6)
    assert results("found") == results("expected")


@pytest.mark.parametrize("kind", [scipy.sparse.csr_array, scipy.sparse.coo_matrix, scipy.sparse.lil_matrix])
def test_a_sparse_matrix_comes_back_by_its_positions(kind):
    dense = numpy.random.default_rng(1).poisson(0.3, (40, 25))
    dense[3], dense[:, 7] = 0, 0
    dataset = Dataset.read(kind(dense))
    assert dataset.users.tolist() == [str(row) for row in range(40)]
    assert (dataset.to_scipy().toarray() == dense[:, dataset.items.astype(int)]).all()


def test_typed_values_are_read_as_a_file_would_spell_them(monkeypatch):
    monkeypatch.setattr("segmill._frames.PIECE_ROWS", 2)
    frame = pandas.DataFrame({"user": [7.0, None, 8.0, 9.0], "item": [85123, "x", 85123, "85123A"]})
    assert cells(frame) == [["7", "85123", 1], ["8", "85123", 1], ["9", "85123A", 1]]
    table = pyarrow.table(
        {
            "user": pyarrow.array([2**64 - 1, 1], pyarrow.uint64()),
            "item": pyarrow.array([-3, 4], pyarrow.int8()),
            "count": [decimal.Decimal("1.50"), decimal.Decimal("2.25")],
            "time": [datetime.datetime(2026, 1, 1), datetime.datetime(2026, 3, 1)],
        }
    )
    assert cells(table) == [[str(2**64 - 1), "-3", 1.5], ["1", "4", 2.25]]
    assert cells(table, since=datetime.date(2026, 2, 1)) == [["1", "4", 2.25]]


@pytest.mark.parametrize(
    "shape",
    [
        lambda log: log.groupby(["user", "item"]).size(),
        lambda log: log.groupby(["user", "item"]).size().reset_index(),
        lambda log: log.groupby(["user", "item"])["page_bytes"].count().rename_axis([None, None]),
        lambda log: log.groupby(["user", "item"]).size().to_frame(),
        lambda log: log.groupby(["user", "item", "page_bytes"]).size(),
        lambda log: log.groupby("user")["item"].agg(list).map(pandas.array),
        lambda log: (
            polars.from_pandas(log).group_by("user", "item").len().insert_column(0, polars.lit(None).alias("x"))
        ),
        lambda log: pandas.crosstab(log["user"], log["item"]),
        lambda log: pandas.crosstab(log["item"], log["user"], margins=True),
        lambda log: log.pivot_table(index="user", columns="item", aggfunc="count"),
        lambda log: log.pivot_table(index="user", columns="item", values="page_bytes", aggfunc="count"),
        lambda log: log.set_index("user")["item"],
        lambda log: log.assign(unused=pandas.arrays.SparseArray([0, 0, 1, 0]), other=[{1}, 2j, None, object()]),
    ],
)
def test_counts_survive_what_pandas_makes_of_a_log(shape, monkeypatch):
    monkeypatch.setattr("segmill._frames.PIECE_ROWS", 1)
    log = pandas.DataFrame({"user": list("aaab"), "item": ["jam", "jam", "tea", "tea"], "page_bytes": 900})
    assert sorted(cells(shape(log))) == [["a", "jam", 2], ["a", "tea", 1], ["b", "tea", 1]]


def test_an_id_has_one_spelling_among_mixed_values():
    key = uuid.UUID(int=7)
    assert cells(pandas.DataFrame({"user": [1, 1.0, "x"], "item": key})) == [["1", str(key), 2], ["x", str(key), 1]]


def test_keywords_take_lists_tables_and_whole_reals():
    log = pandas.DataFrame({"user": [1, 2, 3], "item": "x", "date": pandas.period_range("2024-01-01", periods=3)})
    for options in [
        {"where": {"user!": [1.0, 2]}},
        {"exclude_users": pandas.DataFrame({"user": [1.0, 2.0]})},
        {"exclude_users": pyarrow.table({"user": [1, 2]}).to_reader()},
        {"since": "2024-01-03"},
    ]:
        assert cells(log, **options, quiet=True) == [["3", "x", 1]]
    assert cells(log[:1].assign(n=4).set_index(["user", "item"])["n"], count="n") == [["1", "x", 4]]


def test_lists_and_structs_are_read_as_in_parquet():
    baskets = [[{"id": "tea", "count": 2}, {"id": "jam", "count": 1}], [], None, [{"id": "tea", "count": 5}]]
    table = pyarrow.table({"user": ["skipped", *"abcd"], "products": [[{"id": "x", "count": 1}], *baskets]}).slice(1)
    polars.from_arrow(table).write_parquet("baskets.parquet")
    options = {"item": "products[].id", "count": "products[].count"}
    expected = [["a", "tea", 2], ["a", "jam", 1], ["d", "tea", 5]]
    assert cells(table, **options) == cells("baskets.parquet", **options) == expected


def test_an_exception_in_a_source_reaches_the_caller():
    class Broken:
        def __arrow_c_stream__(self, requested_schema=None):
            raise ConnectionError("the database went away")

    with pytest.raises(ConnectionError):
        Dataset.read(Broken())


@pytest.mark.parametrize(
    ("source", "options", "kind", "words"),
    [
        ("absent.csv", {}, FileNotFoundError, "absent.csv"),
        (pandas.DataFrame({"user": ["a"], "item": ["x"], "size": [2]}), {}, ValueError, "may be the counts"),
        (pandas.DataFrame({"user": [10**18 + 1, 10**18 + 2, None], "item": "x"}), {}, ValueError, "has rounded"),
        (42, {}, TypeError, "not int"),
        (polars.LazyFrame(), {}, TypeError, "collect"),
        (pandas.DataFrame({"user": [], "item": []}), {}, ValueError, "no rows"),
        (pandas.DataFrame({"user": ["a"], "item": pandas.to_timedelta([1])}), {}, ValueError, "column item"),
        ("visits.csv", {"topcs": 3}, TypeError, "`topics`"),
        ("visits.csv", {"topics": "many"}, ValueError, "many"),
        ("visits.csv", {"user": "nobody"}, ValueError, "nobody"),
        ("visits.csv", {"memory": "1MiB"}, MemoryError, "`memory` 32MiB"),
    ],
)
def test_errors_are_ordinary_exceptions(source, options, kind, words):
    with pytest.raises(kind, match=words):
        segmill.run(source, **options)
