"""A model, and the main job."""

import html
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from . import _native
from ._calls import call
from ._folder import Folder, made
from ._sources import PathLike, Source, temporary_folder

if TYPE_CHECKING:
    import pandas
    from numpy.typing import NDArray


def run(source: Source, out: PathLike | None = None, **options: Any) -> "Model":
    """From files, tables, datasets or a sparse matrix to named segments and a report, as `segmill run`."""
    return made(Model, "run", [source], out, options)


class Model(Folder):
    """`Model(path)` opens the folder of a fit or of a run."""

    _is_model = True

    @property
    def segments(self) -> "pandas.DataFrame":
        """A row for each user, as segments.csv has."""
        return self.table("segments")

    @property
    def summary(self) -> "pandas.DataFrame":
        """A row for each segment, in order of id, as the columns of an array are."""
        return self.table("summary")

    @property
    def topics(self) -> "pandas.DataFrame":
        """The items that set each segment apart."""
        return self.table("topics")

    def array(self, name: str, **options: Any) -> "NDArray[Any]":
        """One array of `export`, such as "topic_given_user". It is read-only, and mapped from a file."""
        import numpy

        if name in ("user_vectors", "item_vectors"):
            return self.stored(name)[0]
        with self._exported(name, "npy", options) as path:
            if path.suffix != ".npy":
                raise ValueError(f"{name} is a table, and no array")
            return numpy.load(path, mmap_mode="r")

    def stored(self, name: str) -> "tuple[NDArray[Any], list[int]]":
        """The model's own file of "profiles" or "topics", mapped with no copy, and the segment of each column."""
        import numpy

        path, offset, rows, columns = _native.locate(self.path, name)
        return numpy.memmap(path, "<f4", "r", offset, (rows, len(columns))), columns

    def show(self, **options: Any) -> dict[str, Any]:
        return call("show", [self], options)

    def assign(self, source: Source, **options: Any) -> "pandas.DataFrame":
        return call("assign", [self, source], options)

    def audience(self, **options: Any) -> "pandas.DataFrame":
        return call("audience", [self], options)

    def lookalike(self, seeds: Any, **options: Any) -> "pandas.DataFrame":
        """`seeds` are a file of users, a table, or their names."""
        with self._beside(seeds) as path:
            return call("lookalike", [self, path], options)

    def recommend(self, **options: Any) -> "pandas.DataFrame":
        return call("recommend", [self], options)

    def score(self, pairs: Any, **options: Any) -> "pandas.DataFrame":
        with self._beside(pairs) as path:
            return call("score", [self, path], options)

    def expand(self, **options: Any) -> "pandas.DataFrame":
        return call("expand", [self], options)

    def evaluate(self, **options: Any) -> dict[str, Any]:
        return call("evaluate", [self], options)["models"][0]

    def label(self, **options: Any) -> dict[str, Any]:
        return call("label", [self], options)

    def map(self, **options: Any) -> dict[str, Any]:
        return call("map", [self], options)

    def update(self, source: Source, out: PathLike | None = None, **options: Any) -> Self:
        return made(type(self), "update", [self, source], out, options)

    def diff(self, new: PathLike, **options: Any) -> Any:
        """What became of its segments or, with `users=True`, a data frame of the users who moved."""
        return call("diff", [self, new], options)

    def report(self, out: PathLike, **options: Any) -> Path:
        return Path(call("report", [self], {"out": out, **options})["files"][0])

    def __str__(self) -> str:
        return call("show", [self], {"json": False, "quiet": True}) if self._path else repr(self)

    def _repr_html_(self) -> str:
        page = self.path / "report.html"
        with temporary_folder() as folder:
            text = (page if page.exists() else self.report(Path(folder, page.name), quiet=True)).read_text("utf-8")
        # The sandbox keeps the page's script and style apart from the notebook's.
        frame = (
            'title="segmill report" sandbox="allow-scripts allow-downloads" style="width:100%;height:720px;border:0"'
        )
        return f'<iframe {frame} srcdoc="{html.escape(text)}"></iframe>'
