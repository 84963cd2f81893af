"""What Python has in place of files: data frames, Arrow streams and sparse matrices."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol, TypeAlias

from . import _frames, _native


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class SparseMatrix(Protocol):
    def tocsr(self) -> Any: ...


PathLike: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = PathLike | ArrowStream | SparseMatrix | list[Any] | tuple[Any, ...]


def temporary_folder() -> "TemporaryDirectory[str]":
    # /tmp may be memory.
    return TemporaryDirectory(prefix="segmill-", dir=os.environ.get("TMPDIR", "/var/tmp"))


def is_a(value: object, module: str, *names: str) -> bool:
    """Without importing a library that the caller has no use for."""
    library = sys.modules.get(module)
    return library is not None and isinstance(value, tuple(getattr(library, name) for name in names))


def is_table(value: object) -> bool:
    return hasattr(value, "__arrow_c_stream__")


def has_columns(value: object) -> bool:
    """A frame or a stream of them, and no series."""
    return hasattr(value, "columns") or hasattr(value, "schema")


def existing(path: PathLike) -> str:
    found = os.path.expanduser(path)
    if not os.path.exists(found):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), found)
    return found


class Lender:
    """Turns a call's sources into its arguments. Its tables become one, which the call reads from memory."""

    def __init__(self, cleanup: ExitStack, is_count_named: bool = False) -> None:
        self.cleanup = cleanup
        self.is_count_named = is_count_named
        self.tables: list[Any] = []

    @property
    def is_repeatable(self) -> bool:
        return all(hasattr(table, "__len__") for table in self.tables)

    def pieces(self) -> Iterator[ArrowStream]:
        for table in self.tables:
            if is_a(table, "pandas", "DataFrame", "Series"):
                yield from _frames.pieces_of_pandas(table, self.is_count_named)
            else:
                yield _frames.of_polars(table, self.is_count_named) if is_a(table, "polars", "DataFrame") else table

    def path(self, name: str) -> Path:
        return Path(self.cleanup.enter_context(temporary_folder()), name)

    def names_of(self, source: Source) -> list[str]:
        sources = source if isinstance(source, list | tuple) else [source]
        places = [place for place, own in enumerate(sources) if is_table(own)]
        if places and (self.tables or places[-1] - places[0] >= len(places)):
            raise ValueError("the tables of one call must be of one log, and stand side by side")
        return [name for own in sources for name in self.name_of(own)]

    def name_of(self, source: Any) -> list[str]:
        if isinstance(source, str | os.PathLike):
            return [existing(source)]
        if is_table(source):
            self.tables.append(source)
            return [_native.FRAME] if len(self.tables) == 1 else []
        if is_a(source, "scipy.sparse", "spmatrix", "sparray"):
            import scipy.sparse

            path = self.path("matrix.npz")
            scipy.sparse.save_npz(path, source.tocsr(), compressed=False)
            return [str(path)]
        kind = type(source).__name__ + ("; collect() it first" if hasattr(source, "collect") else "")
        raise TypeError(f"a source is a path, a pandas, Polars or Arrow table, or a SciPy sparse matrix, not {kind}")

    def file_of(self, table: Any, column: str = "user") -> str:
        """For what comes beside a log: a path, a table, or the values of one `column`."""
        import pandas
        import pyarrow

        if isinstance(table, str | os.PathLike):
            return existing(table)
        if not has_columns(table):
            return self.written(pandas.DataFrame({column: list(table)}, dtype=object), has_header=True)
        pieces = _frames.pieces(table) if is_a(table, "pandas", "DataFrame") else [table]
        frames = [pyarrow.table(own).to_pandas(types_mapper=pandas.ArrowDtype) for own in pieces]
        return self.written(pandas.concat(frames) if frames else pandas.DataFrame(), has_header=True)

    def file_of_mapping(self, mapping: Any, key: str | None) -> str:
        """A dict or a series. The file has a header if its first column is called `key`."""
        import pandas

        names = [key, getattr(mapping, "name", None) or "value"]
        frame = pandas.DataFrame(mapping.items(), columns=["key", "value"], dtype=object).explode("value")
        return self.written(frame.set_axis(names, axis=1), has_header=key is not None)

    def written(self, frame: Any, has_header: bool) -> str:
        path = self.path("table.csv")
        for place, kind in enumerate(frame.dtypes):
            if kind.kind in "fO":
                frame.isetitem(place, frame.iloc[:, place].map(_frames.spelling, na_action="ignore"))
        frame.to_csv(path, index=False, header=has_header)
        return str(path)
