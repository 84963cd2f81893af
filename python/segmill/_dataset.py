"""A dataset: who visited what, and how often."""

from typing import TYPE_CHECKING, Any, Self

from ._calls import call
from ._folder import Folder, made
from ._sources import PathLike, Source

if TYPE_CHECKING:
    import scipy.sparse

    from ._model import Model


class Dataset(Folder):
    """`Dataset(path)` opens one, and `Dataset.read` makes one."""

    _is_model = False

    @classmethod
    def read(cls, source: Source, out: PathLike | None = None, **options: Any) -> Self:
        """`segmill import`, of files, tables or a sparse matrix."""
        return made(cls, "import", [source], out, options)

    @classmethod
    def merge(cls, datasets: list[PathLike], out: PathLike | None = None, **options: Any) -> Self:
        return made(cls, "merge", [list(datasets)], out, options)

    def stats(self, **options: Any) -> dict[str, Any]:
        return call("stats", [self], options)

    def reduce(self, out: PathLike | None = None, **options: Any) -> Self:
        return made(type(self), "reduce", [self], out, options)

    def fit(self, method: str = "plsa", out: PathLike | None = None, **options: Any) -> "Model":
        from ._model import Model

        return made(Model, f"fit {method}", [self], out, options)

    def to_scipy(self, **options: Any) -> "scipy.sparse.csr_array":
        """Users by items, in the order of `users` and `items`."""
        import scipy.sparse

        with self._exported("matrix", "npy", options) as path:
            return scipy.sparse.csr_array(scipy.sparse.load_npz(path))
