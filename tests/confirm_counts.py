"""Import every log and matrix of the public data sets, and compare each cell with what plain Python finds.

    confirm_counts.py DATA SEGMILL

Nothing here shares code or tables with segmill: the suffixes come from the publicsuffixlist package, and Parquet is
read by pyarrow.
"""

import csv
import gzip
import io
import itertools
import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pyarrow.parquet as pq
import scipy.io
from publicsuffixlist import PublicSuffixList

DATA, SEGMILL = Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve()
WORK = tempfile.TemporaryDirectory()
SUFFIXES = PublicSuffixList()
failures = 0


def text(name):
    path = DATA / name
    return (gzip.decompress(path.read_bytes()) if name.endswith(".gz") else path.read_bytes()).decode()


def table(name):
    return list(csv.DictReader(io.StringIO(text(name), newline="")))


def imported(path, *flags):
    def run(*arguments):
        done = subprocess.run([SEGMILL, *arguments, "--quiet", "--json"], cwd=WORK.name, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"{arguments}: {done.stderr}")
        return json.loads(done.stdout)

    summary = run("import", DATA / path, "-o", "data", *flags)
    run("export", "data", "-o", "out", "--format", "parquet")
    cells = pq.read_table(Path(WORK.name) / "out/events.parquet").to_pylist()
    return summary, {(cell["user"], cell["item"]): cell["count"] for cell in cells}


def report(is_right, line):
    global failures
    failures += not is_right
    print("ok    " if is_right else "WRONG ", line, flush=True)


def confirm(path, flags, events, rows=None, left_out=None):
    """`events` are (user, item) or (user, item, count)."""
    expected = Counter()
    for user, item, *count in events:
        expected[str(user), str(item)] += count[0] if count else 1
    summary, cells = imported(path, *flags.split())
    account = summary["rows"]
    is_right = (
        cells.keys() == expected.keys()
        and all(abs(cells[cell] - count) <= 1e-6 * count for cell, count in expected.items())
        and account["read"] == account["used"] + sum(account["left_out"].values())
        and rows in (None, account["read"])
        and left_out in (None, account["left_out"])
    )
    report(is_right, f"{path} {flags}: {len(expected)} cells {list(cells.keys() ^ expected.keys())[:3] or ''}")


def domain(url):
    host = urlsplit(url if "://" in url else f"//{url}").hostname
    host = host.encode().decode("idna") if host.isascii() else host
    return host if re.fullmatch(r"[\d.]+", host) else SUFFIXES.privatesuffix(host) or host


def readable(path):
    shown = re.sub(r"(?i)(%[89a-f][\da-f])+", lambda letters: unquote(letters[0]), path)
    return path if "\ufffd" in shown else shown


def web_server():
    pattern = r'(\S+) \S+ \S+ \[[^]]+\] "[A-Z]+ (\S+) HTTP/\S+" (\d+) \S+ "(?:[^"\\]|\\.)*" "((?:[^"\\]|\\.)*)"'
    lines = [re.fullmatch(pattern, line) for line in text("apache-log/apache_logs.gz").splitlines()]
    whole = [line.groups() for line in lines if line]
    confirm("apache-log", "--items-as raw", [line[:2] for line in whole], 10_000, {"torn_line": 1})
    asset = r"(?i)\.(css|js|png|jpe?g|gif|svg|ico|ttf|woff|eot|swf|map)$|^/robots.txt$"
    pages = [(ip, re.split(r"[?#]|;(?=[^?]*=)", url)[0], agent) for ip, url, status, agent in whole if status < "400"]
    pages = [(ip, readable(path), agent) for ip, path, agent in pages if not re.search(asset, path)]
    confirm("apache-log", "--keep-robots --keep-feeds", [page[:2] for page in pages], 10_000)
    # Which agents are robots is a judgement, so it is held between the plainest cases on either side.
    _, cells = imported("apache-log")
    plain = {
        page[:2]
        for page in pages
        if re.fullmatch(r"Mozilla/5.0 \((X11|Windows|Mac)[^)]*\) Gecko/\d+ Firefox/\S+", page[2])
    }
    undeclared = {page[:2] for page in pages if not re.search(r"(?i)googlebot|bingbot|spider|feed|rss", page[2])}
    report(plain <= cells.keys() <= undeclared, f"apache-log: {len(plain)} <= {len(cells)} <= {len(undeclared)} cells")


def proxies():
    lines = [line.split() for line in text("squid/access.log").splitlines()]
    confirm("squid", "", [(line[2], domain(line[6])) for line in lines], 55)
    confirm("squid", "--items-as raw", [(line[2], line[6]) for line in lines], 55)
    for name, column in (("http", "host"), ("dns", "query")):
        lines = text(f"zeek-dns/{name}.log").splitlines()
        names = next(line.split("\t")[1:] for line in lines if line.startswith("#fields"))
        rows = [dict(zip(names, line.split("\t"))) for line in lines if not line.startswith("#")]
        confirm(f"zeek-dns/{name}.log", "", [(row["id.orig_h"], domain(row[column])) for row in rows], len(rows))
        confirm(f"zeek-dns/{name}.log", "--items-as host", [(row["id.orig_h"], row[column]) for row in rows])


def browsing():
    path = "webtrackr/tracking.csv.gz"
    rows = table(path)
    web = [row for row in rows if row["url"].startswith("http")]
    confirm(path, "", [(row["panelist_id"], domain(row["url"])) for row in web], 49_612, {"not_on_the_web": 119})
    confirm(path, "--items-as raw", [(row["panelist_id"], row["url"]) for row in rows])
    chosen = [row for row in web if row["device"] == "mobile" and "2019-03-05" <= row["timestamp"] < "2019-03-21"]
    flags = "--where device=mobile --since 2019-03-05 --until 2019-03-20"
    confirm(path, flags, [(row["panelist_id"], domain(row["url"])) for row in chosen])
    confirm("msweb/visits.csv.gz", "", [row.values() for row in table("msweb/visits.csv.gz")], 98_654)
    for name in ("data.gz", "test"):
        paths, visits = {}, []
        for kind, *fields in csv.reader(text(f"msweb/anonymous-msweb.{name}").splitlines()):
            if kind == "A":
                paths[fields[0]] = fields[3]
            elif kind == "C":
                user = fields[0]
            elif kind == "V":
                visits.append((user, paths[fields[0]]))
        confirm(f"msweb/anonymous-msweb.{name}", "", visits, len(visits))


def searches():
    rows = [line.split("\t") for line in text("excite/excite-small.log").split("\n") if line]
    asked = [(user, query) for user, _, query in rows if query.strip()]
    queries = [(user, " ".join(query.casefold().split())) for user, query in asked]
    confirm("excite", "--items-as raw", [(user, query.strip()) for user, query in asked], 4501, {"no_item": 533})
    confirm("excite", "--items-as query", queries, 4501)
    words = [(user, word) for user, query in queries for word in re.findall(r"[^\W_]+(?:'+[^\W_]+)*", query)]
    confirm("excite", "--language none", words, 4501)
    dropped = {word for _, word in words} - {word for _, word in imported("excite")[1]}
    report({"the", "of", "and"} < dropped and len(dropped) < 100, f"excite: {len(dropped)} stop words")


def matrices():
    for name in ("gowalla/train.txt.gz", "gowalla/test.txt.gz"):
        lines = [line.split() for line in text(name).splitlines()]
        confirm(name, "", [(line[0], item) for line in lines for item in line[1:]], 29_858)
    lines = text("retail/retail.dat.gz").splitlines()
    confirm("retail", "", [(user, item) for user, line in enumerate(lines) for item in line.split()], 88_162)
    words, lines = text("kos/vocab.kos.txt").split(), text("kos/docword.kos.txt.gz").splitlines()[3:]
    confirm("kos", "", [(user, words[int(word) - 1], int(n)) for user, word, n in map(str.split, lines)], 353_160)
    rows = [line.split(",") for line in text("mushroom/agaricus-lepiota.data.gz").splitlines()]
    cells = [(user, f"{at}={value}") for user, row in enumerate(rows) for at, value in enumerate(row, 1)]
    confirm("mushroom", "", cells, 8124)
    confirm("mushroom", "--ignore 1 --missing ?", [cell for cell in cells if not re.match(r"1=|.*\?", cell[1])], 8124)
    for path in sorted((DATA / "formats/matrix-market").iterdir()):
        matrix = scipy.io.mmread(path)
        confirm(path.relative_to(DATA), "", [cell for cell in zip(matrix.row, matrix.col, matrix.data) if cell[2] > 0])


def parquet():
    def spelt(value):
        if isinstance(value, bool | bytes):
            return value.decode().strip() if isinstance(value, bytes) else str(value).lower()
        return value.strip() if isinstance(value, str) else str(int(value)) if value == int(value) else None

    for path in sorted((DATA / "formats/parquet").glob("*.parquet")):
        # Some have one column, so each is put in a folder that stands for another.
        copy = Path(WORK.name) / "who=all" / path.name
        copy.parent.mkdir(exist_ok=True)
        copy.write_bytes(path.read_bytes())
        file = pq.ParquetFile(path)
        for position, field in enumerate(file.schema_arrow, 1):
            flags = f"--user who --item {position} --count none --items-as raw"
            if re.match("timestamp|struct", str(field.type)):
                continue
            values = file.read([field.name]).column(0).to_pylist()
            values = [own for value in values for own in (value if isinstance(value, list) else [value])]
            names = [spelt(value) for value in values if value is not None]
            if None in names:
                cells = imported(copy, *flags.split())[1]
                found = sorted(float(item) for (_, item), count in cells.items() for _ in range(int(count)))
                is_near = all(abs(a - b) <= 1e-6 * abs(b) for a, b in zip(found, sorted(values), strict=True))
                report(is_near, f"{path.name} {field.name}: {len(found)} reals")
            elif not any("\0" in name for name in names):
                confirm(copy, flags, [("all", name) for name in names if name])


def csv_spectrum():
    for path in sorted((DATA / "formats/csv-spectrum/csvs").iterdir()):
        records = json.loads(text(f"formats/csv-spectrum/json/{path.stem}.json"))
        for user, item in itertools.permutations(records[0], 2):
            pairs = [(record[user], record[item]) for record in records if record[user] and record[item]]
            confirm(path.relative_to(DATA), f"--user {user} --item {item}", pairs, len(records))


def public_suffixes():
    cases = [line.split() for line in text("formats/psl/tests.txt").splitlines() if line and not line.startswith("//")]
    log = Path(WORK.name) / "hosts.csv"
    log.write_text("user,item\n" + "".join(f"{number},{host}\n" for number, (host, _) in enumerate(cases)))
    # A host with no registrable domain is an item by itself, unless it is no host at all.
    sites = [(number, host if site == "null" else site) for number, (host, site) in enumerate(cases)]
    sites = [
        (number, site.lower().encode("idna").decode("idna")) for number, site in sites if not re.match(r"null|\.", site)
    ]
    confirm(log, "--items-as domain", sites, len(cases))


for part in (web_server, proxies, browsing, searches, matrices, parquet, csv_spectrum, public_suffixes):
    part()
sys.exit(f"{failures} wrong" if failures else 0)
