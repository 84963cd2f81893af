"""From keywords to a command, and from its output to Python's values."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from datetime import date
from functools import cache
from typing import TYPE_CHECKING, Any

from . import _native
from ._frames import spelling
from ._progress import Progress, in_keywords
from ._sources import Lender, Source, has_columns, is_a, is_table

if TYPE_CHECKING:
    import pandas

# The keywords that take a log, those that take another table, and those that take a list of names in a file.
LOGS = {"new", "test"}
TABLES = {"anchors", "attributes", "categories", "names", "pages"}
LISTS = {"allow": "item", "deny": "item", "users": "user"}
# These take no path.
NAMES = {"item", "segment", "user"}


def text_of(value: object) -> str:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.isoformat() if isinstance(value, date) else spelling(value)


def each(value: object) -> Iterable[object]:
    return value if isinstance(value, Iterable) and not isinstance(value, str | os.PathLike) else [value]


def values_of(name: str, value: Any, lender: Lender) -> Iterable[object]:
    is_path = isinstance(value, str | os.PathLike)
    if is_path and name not in NAMES and os.fspath(value).startswith("~/"):
        value = os.path.expanduser(value)
    if name in LOGS:
        return lender.names_of(value)
    if name in TABLES and (isinstance(value, dict) or is_a(value, "pandas", "Series")):
        return [lender.file_of_mapping(value, "user" if name == "attributes" else None)]
    if is_table(value) and has_columns(value):
        if name in NAMES:
            raise TypeError(f"`{name}` takes a name or a list of them, and no table")
        return [lender.file_of(value)]
    if name in LISTS and isinstance(value, Iterable) and not is_path:
        return [lender.file_of(value, LISTS[name])]
    if isinstance(value, dict):
        return [f"{key}={','.join(map(text_of, each(own)))}" for key, own in value.items()]
    return each(value)


@cache
def get_flags_requiring_value(subcommand: str) -> frozenset[str]:
    return frozenset(_native.list_flags_requiring_value(subcommand))


def flags_of(subcommand: str, options: dict[str, Any], lender: Lender) -> Iterator[str]:
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        # NumPy has truth values of its own.
        if type(value).__name__ in ("bool", "bool_"):
            if flag in get_flags_requiring_value(subcommand):
                yield f"{flag}={'yes' if value else 'no'}"
            elif value:
                yield flag
        elif value is not None:
            yield from (f"{flag}={text_of(own)}" for own in values_of(name, value, lender))


def to_pandas(table: Any) -> "pandas.DataFrame":
    import pandas
    import pyarrow

    # A segment may be missing, which would otherwise make its column one of reals.
    whole = {pyarrow.int64(): pandas.Int64Dtype()}
    return pyarrow.table(table).to_pandas(types_mapper=whole.get, split_blocks=True, use_threads=False)


def call(name: str, sources: Sequence[Source], options: dict[str, Any], crew: object = None) -> Any:
    """The command's JSON, or its table as a data frame. With `json=False`, it is the text for a person."""
    options = {"json": True, **options}
    progress = None if options.get("quiet") else Progress()
    with ExitStack() as cleanup:
        lender = Lender(cleanup, options.get("count") is not None)
        named = [own for source in sources for own in lender.names_of(source)]
        arguments = [*name.split(), *flags_of(name, options, lender), "--", *named]
        if progress:
            cleanup.callback(progress.rest)
        try:
            text, table = _native.call(arguments, progress, lender if lender.tables else None, crew)
        except (ValueError, TypeError, MemoryError) as error:
            error.args = tuple(in_keywords(own) if isinstance(own, str) else own for own in error.args)
            raise
    if table is not None:
        return to_pandas(table)
    return json.loads(text) if options["json"] else text


def command(name: str, /, *arguments: Source, **options: Any) -> Any:
    """Any command, such as `command("generate", out="log.csv", topics=5)`. Returns its JSON, or a data frame."""
    return call(name, arguments, options)
