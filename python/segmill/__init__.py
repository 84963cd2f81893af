"""Audience segments from a log of who visited what, on data far larger than memory.

Each keyword is a flag of the command of the same name: `topics=20` is `--topics 20`.
"""

from importlib import import_module

from ._native import VERSION as __version__

# As `typing` has it. That module would add megabytes to the `segmill` command.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._calls import command
    from ._dataset import Dataset
    from ._estimators import CLOPE, PLSA
    from ._model import Model, run

__all__ = ["CLOPE", "PLSA", "Dataset", "Model", "__version__", "command", "run"]

# Each is imported on first use, so that the command does not wait for pandas.
_HOMES = {
    "command": "_calls",
    "Dataset": "_dataset",
    "CLOPE": "_estimators",
    "PLSA": "_estimators",
    "Model": "_model",
    "run": "_model",
}


def __getattr__(name: str) -> object:
    if name == "dask":
        return import_module(".dask", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
