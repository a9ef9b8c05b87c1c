"""Work that may leave this process: for a Dask cluster if one is in use, else for threads."""

import logging
import math
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from echofold.support.errors import ClusterError, SettingError, import_extra
from echofold.support.threads import as_worker, core_count, serial_blas, thread_map, thread_pool

Item = TypeVar("Item")
Result = TypeVar("Result")

_CONNECT_SECONDS = 10
_TASKS_AHEAD = 2  # For each worker, where items are made only as they are needed.

_sending = threading.Lock()  # Dask's settings belong to the whole process.


class _Cluster:
    def __init__(self, client: Any) -> None:
        self.client = client
        self._latest: tuple[Any, Any] = None, None

    def submit(self, function: Callable[[Any], Any], item: Any) -> Any:
        # A function carries its data, so it goes once for all its tasks. As a task's result it
        # outlives any worker, which scattered data would not.
        known, sent = self._latest
        if function != known:
            self._latest = function, (sent := self._send(_Sealed(function).open))
        return self._send(_work, sent, _Sealed(item))

    def _send(self, *call: Any) -> Any:
        import dask

        unwarned = {"distributed.admin.large-graph-warning-threshold": "1TB"}
        try:
            with _sending, dask.config.set(unwarned):
                return self.client.submit(*call, pure=False)
        except TypeError as error:
            raise ClusterError(
                f"A part of the model cannot be sent to the cluster ({error.__cause__ or error}). "
                "Make it something that can be pickled, or work locally."
            ) from error


class _Sealed:
    """Dask would search a plain tuple or list for tasks, and rebuild it."""

    def __init__(self, content: Any) -> None:
        self._content = content

    def open(self) -> Any:
        return self._content


def _work(function: Callable[[Any], Any], item: _Sealed) -> Any:
    with as_worker():
        return function(item.open())


_active: ContextVar[_Cluster | None] = ContextVar("cluster", default=None)


@contextmanager
def cluster(client: Any) -> Iterator[None]:
    """Within this block, searches, comparisons, reproductions and field training use a cluster.

    Args:
        client: A `distributed.Client`, or the address of a scheduler. None keeps the work local.

    Returns:
        A context manager.

    Example:
        >>> import numpy as np, echofold as ef
        >>> with ef.cluster(None):  # Or an address such as "tcp://127.0.0.1:8786".
        ...     model = ef.Linear().fit(np.arange(100.0))
    """
    with ExitStack() as stack:
        if isinstance(client, str):
            client = stack.enter_context(_connect(client))
        if client is not None:
            _check(client)
        stack.callback(_active.reset, _active.set(client and _Cluster(client)))
        yield


def _connect(address: str) -> Any:
    distributed = import_extra("distributed", "dask")
    try:
        return distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ClusterError(
            f"No Dask scheduler answers at {address!r} ({error}). Give the address that "
            "`dask scheduler` prints, such as tcp://HOST:8786."
        ) from error


def _check(client: Any) -> None:
    """Another version on a worker would give other results, or fail far from the cause."""
    if not isinstance(client, import_extra("distributed", "dask").Client):
        raise SettingError(f"Expected a distributed.Client or an address, but got {client!r}.")
    if client.status != "running":
        raise ClusterError("This Dask client is closed. Open a new one.")

    def version() -> str:  # Local, so that it travels by value to a worker that lacks echofold.
        from importlib.metadata import distributions

        return next((found.version for found in distributions(name="echofold")), "none")

    versions = client.run(version)
    for worker, theirs in versions.items():
        if theirs != version():
            raise ClusterError(
                f"The worker at {worker} has echofold {theirs}. Install {version()} on every one."
            )
    if not versions:
        logging.getLogger("echofold").warning("The cluster has no workers yet. Work will wait.")


def task_map(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    finished: Callable[[int, Result], None] = lambda *_: None,
) -> list[Result]:
    """`map` on the cluster or on all cores. Changes that `function` makes may not come back.

    `finished` gets each result with its index as soon as there is one, on any local thread.
    """

    def reported(index: int, result: Result) -> Result:
        finished(index, result)
        return result

    if not (active := _active.get()):
        with serial_blas():
            return thread_map(lambda i: reported(i, function(items[i])), range(len(items)))
    from distributed import as_completed

    indices: dict[Any, int] = {}
    with _waiting_on(active, indices):
        indices.update((active.submit(function, item), index) for index, item in enumerate(items))
        arrivals = as_completed(indices, loop=active.client.loop)
        done = {indices[future]: reported(indices[future], future.result()) for future in arrivals}
    return [done[index] for index in range(len(items))]


@contextmanager
def task_stream(
    function: Callable[[Item], Result], items: Iterable[Item], most_threads: float = math.inf
) -> Iterator[Iterator[Result]]:
    """The results in order, where items or results are too large to hold all at once."""
    pending: deque[Any] = deque()

    def in_order(submit: Callable[..., Any], workers: int) -> Iterator[Result]:
        for item in items:
            pending.append(submit(function, item))
            if len(pending) > _TASKS_AHEAD * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    if active := _active.get():
        with _waiting_on(active, pending):
            yield in_order(active.submit, max(1, sum(active.client.nthreads().values())))
    else:
        threads = int(min(core_count(), most_threads))
        with serial_blas(), thread_pool(threads) as pool:
            yield in_order(pool.submit, threads) if pool else map(function, items)


@contextmanager
def _waiting_on(active: _Cluster, futures: dict[Any, int] | deque[Any]) -> Iterator[None]:
    from distributed import KilledWorker

    try:
        with serial_blas():  # For workers that are threads of this process.
            yield
    except KilledWorker as error:
        raise ClusterError(
            "One task ended several workers in turn, probably by running out of memory. Give them "
            "more, or lower the effort."
        ) from error
    except Exception as error:
        if isinstance(error, CancelledError) or active.client.status != "running":
            raise ClusterError(
                f"The Dask cluster dropped the work ({error}). Check that it runs, and try again."
            ) from error
        raise
    finally:
        for future in futures:
            future.release()  # Dask then drops any that have not run.
