"""Logs of odd shapes, and the side files that some commands need. All are written in the benchmarks' folder."""

import random
from collections.abc import Iterable
from itertools import islice

from harness import WORK


def write_log(name: str, rows: Iterable[str]) -> None:
    with open(WORK / name, "w") as log:
        log.write("user,item\n")
        log.writelines(rows)


def write_long_names(name: str) -> None:
    draw, padding = random.Random(1), "x" * 250
    write_log(
        name, (f"{padding}{draw.randrange(100_000)},{padding}{draw.randrange(150_000)}\n" for _ in range(600_000))
    )


def write_huge_users(name: str) -> None:
    """Half of the rows belong to three users, who have over 100,000 items each."""
    draw = random.Random(1)
    rows = (f"u{draw.randrange(3 if row % 2 else 20_000)},i{draw.randrange(200_000)}\n" for row in range(1_500_000))
    write_log(name, rows)


def write_access_log(name: str) -> None:
    draw = random.Random(1)
    with open(WORK / name, "w") as log:
        for _ in range(1_000_000):
            user, page, agent = draw.randrange(400_000), draw.randrange(50_000), draw.randrange(3000)
            log.write(f'u{user} - - [31/Jan/2026:10:00:00 +0000] "GET /{page} HTTP/1.1" 200 5 "-" "Firefox/{agent}"\n')


def write_pages(log: str) -> None:
    """Pages for the items of a log's first rows."""
    draw = random.Random(1)
    with open(WORK / log) as rows, open(WORK / "pages.csv", "w") as pages:
        pages.write("item,text\n")
        for row in islice(rows, 1, 50_000):
            words = (f"word{int(100_000 ** draw.random())}" for _ in range(20))
            pages.write(f"{row.split(',')[1].strip()},{' '.join(words)}\n")


def write_later(log: str) -> None:
    """A later log, of every third row with some users and items new, and a list of some users to forget."""
    with open(WORK / log) as rows, open(WORK / "later.csv", "w") as later, open(WORK / "gone.csv", "w") as gone:
        later.write(next(rows))
        for number, row in enumerate(islice(rows, 1, None, 3)):
            later.write(("new" if number % 7 == 0 else "") + row.replace(",", ",new" if number % 11 == 0 else ",", 1))
            gone.write(row.split(",")[0] + "\n" if number % 3000 == 0 else "")
