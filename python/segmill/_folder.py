"""What a dataset and a model share: each is a folder."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

from . import _native
from ._calls import call, to_pandas
from ._sources import Lender, PathLike, Source, existing, temporary_folder

if TYPE_CHECKING:
    import pandas
    from numpy.typing import NDArray

Kind = TypeVar("Kind", bound="Folder")


class Folder:
    _is_model: ClassVar[bool]
    #: What the command that made it printed as JSON, if this process ran that.
    result: dict[str, Any] | None = None
    _temporary: Any = None

    def __init__(self, path: PathLike) -> None:
        # Absolute, as a notebook may change its folder.
        self._path: Path | None = Path(existing(path)).absolute()
        _native.folder_of(self._path, self._is_model)

    @property
    def path(self) -> Path:
        if self._path is None:
            raise ValueError(f"this {type(self).__name__} is closed")
        return self._path

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self._path)!r})" if self._path else f"<closed {type(self).__name__}>"

    def close(self) -> None:
        """Removes the folder if it is a temporary one. Arrays and data frames from it stay valid."""
        if self._temporary:
            self._temporary.cleanup()
        self._path = self._temporary = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Callable[..., Self], tuple[Any, ...], dict[str, Any]]:
        """A pickle has the path or, for a temporary folder, the files."""
        if not self._temporary:
            return type(self), (self.path,), {"result": self.result}
        files = {str(own.relative_to(self.path)): own.read_bytes() for own in self.path.rglob("*") if own.is_file()}
        return unpacked, (type(self), files), {"result": self.result}

    def save(self, path: PathLike) -> Self:
        """Copies it to a new folder."""
        return type(self)(shutil.copytree(self.path, os.path.expanduser(path)))

    def verify(self, **options: Any) -> dict[str, Any]:
        return call("verify", [self._own()], options)

    def export(self, out: PathLike, **options: Any) -> list[Path]:
        return [Path(own) for own in call("export", [self._own()], {"out": out, **options})["files"]]

    def similar(self, **options: Any) -> "pandas.DataFrame":
        return call("similar", [self._own()], options)

    def forget(self, users: Any, out: PathLike | None = None, **options: Any) -> Self:
        """A copy without some users: a file of them, a table, or their names."""
        return made(type(self), "forget", [self._own()], out, {"users": users, **options})

    def table(self, name: str, **options: Any) -> "pandas.DataFrame":
        """One table of `export`, such as "summary"."""
        import pyarrow.parquet

        with self._exported(name, "parquet", options) as path:
            return to_pandas(pyarrow.parquet.ParquetFile(path).read())

    @property
    def users(self) -> "NDArray[Any]":
        """The name of each row of an array of users."""
        return self._names("users")

    @property
    def items(self) -> "NDArray[Any]":
        """The name of each row of an array of items."""
        return self._names("items")

    def _names(self, name: str) -> "NDArray[Any]":
        import pandas

        with self._exported(name, "npy", {}) as path:
            return pandas.read_csv(path, dtype=str, na_filter=False, usecols=[0]).iloc[:, 0].to_numpy(object)

    def _own(self) -> Path:
        """Itself, and not the run that it may be part of."""
        return _native.folder_of(self.path, self._is_model)

    @contextmanager
    def _exported(self, name: str, form: str, options: dict[str, Any]) -> Iterator[Path]:
        with temporary_folder() as folder:
            yield self.export(folder, **{"quiet": True, **options}, only=name, format=form, exact=True)[0]

    @contextmanager
    def _beside(self, table: Any) -> Iterator[str]:
        with ExitStack() as cleanup:
            yield Lender(cleanup).file_of(table)


def unpacked(kind: type[Kind], files: dict[str, bytes]) -> Kind:
    temporary = temporary_folder()
    for name, content in files.items():
        Path(temporary.name, name).parent.mkdir(parents=True, exist_ok=True)
        Path(temporary.name, name).write_bytes(content)
    own = kind(temporary.name)
    own._temporary = temporary
    return own


def made(
    kind: type[Kind],
    name: str,
    sources: list[Source],
    out: PathLike | None,
    options: dict[str, Any],
    crew: object = None,
) -> Kind:
    """The folder that a command writes. With no `out`, it lasts as long as the object."""
    with ExitStack() as on_failure:
        temporary = None
        if out is None:
            temporary = temporary_folder()
            out = on_failure.enter_context(temporary)
        result = call(name, sources, {"out": os.path.expanduser(out), **options}, crew)
        own = kind(out)
        own.result, own._temporary = result, temporary
        on_failure.pop_all()
    return own
