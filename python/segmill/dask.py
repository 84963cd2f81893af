"""A pLSA fit on a Dask cluster whose workers share a disk with the client."""

from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from dask.utils import parse_bytes
from distributed import Client, Future, get_worker

from . import _native
from ._folder import made
from ._model import Model
from ._sources import PathLike, existing

# The rest of a worker's memory is for Python and Dask.
PART_OF_WORKER = 0.5


def perform(order: str, memory: int | None, *inputs: str) -> str:
    worker = get_worker()
    if memory is None and worker.memory_manager.memory_limit:
        memory = int(PART_OF_WORKER * worker.memory_manager.memory_limit / worker.state.nthreads)
    try:
        return _native.perform(order, list(inputs), memory, 1)
    except MemoryError as error:
        raise MemoryError(str(error).replace("--memory", "`task_memory`")) from None


@dataclass
class Cluster:
    client: Client
    scratch: str | None
    shards: int | None
    task_memory: int | None

    def carry_out(self, orders: list[tuple[str, list[int]]]) -> list[str]:
        futures: list[Future] = []
        try:
            for order, inputs in orders:
                earlier = [futures[place] for place in inputs]
                futures.append(
                    self.client.submit(perform, order, self.task_memory, *earlier, key=f"segmill-{uuid4().hex}")
                )
            return self.client.gather(futures)
        finally:
            for future in futures:
                future.release()


def fit(
    client: Client,
    dataset: PathLike,
    out: PathLike | None = None,
    *,
    scratch: PathLike | None = None,
    shards: int | None = None,
    task_memory: str | int | None = None,
    **options: Any,
) -> Model:
    """`segmill fit plsa`, with its passes made by the workers. The same call goes on after an interruption.

    `scratch` is a folder that all can write, in place of the dataset's. `task_memory` is the ceiling of one task, and
    `memory` that of the client.
    """
    ceiling = None if task_memory is None else parse_bytes(task_memory)
    cluster = Cluster(client, None if scratch is None else existing(scratch), shards, ceiling)
    return made(Model, "fit plsa", [existing(dataset)], out, options, cluster)
