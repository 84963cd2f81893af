#!/usr/bin/env python3
"""Logs as people have them, and DuckDB's import of each.

    logs.py write EVENTS    writes urls.csv, events.jsonl, events.parquet and access.log
    logs.py duckdb FILE     cleans, numbers, sums and sorts one of them; prints one JSON line

The first three hold the same visits to many sites, and the last the requests to one. DuckDB has no Public Suffix
List, so it is told the suffixes that occur, and it works out each host's domain and each agent's kind only once.
"""

import json
import resource
import sys
import tempfile
import time

import duckdb
import numpy as np
import polars as pl

USERS, SITES, PAGES, AGENTS = 300_000, 200_000, 50_000, 3_000
START = 1_767_225_600


def popular(draw: np.random.Generator, kinds: int, events: int) -> np.ndarray:
    """Numbers under `kinds`, with Zipf's law."""
    return (kinds ** draw.random(events)).astype(np.int64) - 1


def one_of(number: pl.Expr, texts: list[str]) -> pl.Expr:
    return (number % len(texts)).replace_strict(list(range(len(texts))), texts)


def write(events: int) -> None:
    draw = np.random.default_rng(1)
    numbers = {"site": SITES, "page": PAGES, "agent": AGENTS}
    frame = pl.DataFrame(
        {name: popular(draw, kinds, events) for name, kinds in numbers.items()}
        | {"who": (USERS * draw.random(events) ** 2).astype(np.int64), "luck": draw.integers(0, 1000, events)}
        | {"second": START + np.arange(events) // 4}
    )
    site, page, agent, who, luck = map(pl.col, ("site", "page", "agent", "who", "luck"))
    when = pl.from_epoch("second")
    query = pl.when(luck % 4 == 0).then(pl.format("?utm_source=feed&id={}", luck)).otherwise(pl.lit(""))
    host = pl.format(
        "{}site-{}.{}",
        one_of(luck, ["www.", "www.", "", "m.", "news."]),
        site,
        one_of(site, ["com", "com", "org", "co.uk", "de", "com.au", "cz"]),
    )
    visits = frame.select(
        timestamp=when,
        user_id=pl.format("u{}", who * 7919 + 10**8),
        event=one_of(luck, ["view", "view", "click"]),
        url=pl.format("https://{}/articles/{}.html{}", host, page, query),
    )
    visits.write_parquet("events.parquet")
    visits = visits.with_columns(pl.col("timestamp").dt.strftime("%FT%TZ"))
    visits.write_csv("urls.csv")
    visits.select("timestamp", "event", user=pl.struct(id="user_id"), page=pl.struct("url")).write_ndjson(
        "events.jsonl"
    )

    asset = pl.format("/static/{}.{}", page % 500, one_of(page, ["png", "css", "js", "jpg", "woff2"]))
    browser = (
        "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{}.0 Safari/537.36"
    )
    line = pl.format(
        '10.{}.{}.{} - - [{} +0000] "GET {}{} HTTP/1.1" {} {} "https://shop.example/articles/{}.html" "{}"',
        who // 65536,
        who // 256 % 256,
        who % 256,
        when.dt.strftime("%d/%b/%Y:%T"),
        pl.when(luck < 400).then(asset).otherwise(pl.format("/articles/{}.html", page)),
        query,
        pl.when(luck % 37 == 0).then(404).when(luck % 11 == 0).then(304).otherwise(200),
        luck * 53 + 200,
        site % PAGES,
        pl.when(agent % 17 == 16).then(pl.format("ExampleBot/{}", agent)).otherwise(pl.format(browser, agent)),
    )
    frame.select(line).write_csv("access.log", include_header=False, quote_style="never")


DOMAINS = r"""
create table events as select {user} as who, split_part({url}, '/', 3) as place from {source};
create table places as select place, regexp_extract(lower(place), '[^.]+\.(co\.uk|com\.au|[^.]+)$') as item
    from (select distinct place from events)
"""
PATHS = r"""
create table requests as select column0 as who, split_part(split_part(column5, ' ', 2), '?', 1) as place,
    column6 as status, column9 as agent
    from read_csv('{path}', delim = ' ', quote = '"', header = false, all_varchar = true);
create table people as select agent from (select distinct agent from requests)
    where not regexp_matches(agent, '(?i)bot\b|crawl|spider|feed|rss');
create view events as select who, place from requests semi join people using (agent) where status < '400';
create table places as select place, place as item from (select distinct place from requests)
    where not regexp_matches(place, '(?i)\.(css|js|png|jpe?g|gif|svg|ico|woff2?)$')
"""
CELLS = """
create table users as select who, (row_number() over ())::int as id from (select distinct who from events);
create table items as select place, (dense_rank() over (order by item))::int as id from places;
copy (select u.id as u, i.id as i, count(*)::float as n from events join users u using (who) join items i using (place)
    group by all order by all) to '{folder}/cells.parquet'
"""


def load(path: str) -> dict[str, float]:
    clean = {
        "csv": DOMAINS.format(user="user_id", url="url", source=f"read_csv('{path}')"),
        "parquet": DOMAINS.format(user="user_id", url="url", source=f"read_parquet('{path}')"),
        "jsonl": DOMAINS.format(user='"user".id', url="page.url", source=f"read_ndjson('{path}')"),
        "log": PATHS.format(path=path),
    }[path.rsplit(".", 1)[1]]
    with tempfile.TemporaryDirectory() as folder:
        db = duckdb.connect(config={"temp_directory": folder})
        db.execute("set enable_progress_bar = false; set preserve_insertion_order = false")
        start = time.perf_counter()
        db.execute(f"{clean}; {CELLS.format(folder=folder)}")
        seconds = time.perf_counter() - start
        found = db.execute(f"select count(distinct i), count(*), sum(n) from '{folder}/cells.parquet'").fetchall()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    return {"seconds": seconds, "peak_mib": peak, **dict(zip(("items", "cells", "total"), found[0]))}


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["write", events]:
            write(int(events))
        case ["duckdb", path]:
            print(json.dumps(load(path)))
        case _:
            sys.exit(__doc__)
