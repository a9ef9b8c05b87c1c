"""Spreading independent work over the cores. Kernels release the GIL, so threads suffice."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from contextvars import copy_context
from functools import cache
from itertools import cycle
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_local = threading.local()


def core_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _become_worker(abandoned: threading.Event) -> None:
    _local.is_worker, _local.abandoned = True, abandoned
    for library in filter(_is_per_thread, _blas()):
        _set_threads(library, 1)


def stop_if_abandoned() -> None:
    """Ctrl-C reaches only the main thread, so long work on others calls this now and then."""
    if (abandoned := getattr(_local, "abandoned", None)) and abandoned.is_set():
        raise CancelledError


@contextmanager
def as_worker() -> Iterator[None]:
    """For a thread that works beside others, and so must not start more."""
    was, _local.is_worker = getattr(_local, "is_worker", False), True
    try:
        with serial_blas():
            yield
    finally:
        _local.is_worker = was


@contextmanager
def thread_pool(tasks: int) -> Iterator[ThreadPoolExecutor | None]:
    """Threads for some tasks, or None with one core or inside a pool that fills them already."""
    workers = min(core_count(), tasks)
    if workers < 2 or getattr(_local, "is_worker", False):
        yield None
        return
    with serial_blas():
        abandoned = threading.Event()
        pool = ThreadPoolExecutor(workers, initializer=_become_worker, initargs=(abandoned,))
        try:
            yield pool
        finally:
            abandoned.set()
            pool.shutdown(cancel_futures=True)


def thread_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`map` on all cores. This thread works too, which on short jobs saves a tenth of the time."""
    jobs = list(enumerate(items))
    results: list[Any] = [None] * len(jobs)
    waiting, failed = iter(jobs), threading.Event()  # The GIL gives each job to one thread.

    def work() -> None:
        try:
            for index, item in waiting:
                if not failed.is_set():
                    results[index] = function(item)
        except BaseException:
            failed.set()
            raise

    workers = min(core_count(), len(results))
    with thread_pool(workers) as pool:
        others = [pool.submit(copy_context().run, work) for _ in range(workers - 1) if pool]
        with as_worker() if pool else nullcontext():
            work()
        for other in others:
            other.result()
    return results


def deal(items: Iterable[Item], consumers: Sequence[Callable[[Item], None]]) -> None:
    """Hand items to the consumers in turn, while the next is being made.

    Each consumer gets the same items in the same order, whatever the number of cores.
    """
    with thread_pool(len(consumers)) as pool:
        pending: deque[Future[None]] = deque()
        for item, consume in zip(items, cycle(consumers)):
            if not pool:
                consume(item)
                continue
            if len(pending) == len(consumers):
                pending.popleft().result()
            pending.append(pool.submit(consume, item))
        for future in pending:
            future.result()


@cache
def _blas() -> list[Any]:
    import scipy.linalg  # noqa: F401  The controller sees only libraries that are loaded.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


def _set_threads(library: Any, count: int) -> None:
    library.set_num_threads(count)
    if library.internal_api == "openblas":  # Or else only this thread could change it again.
        library.clear_controlling_thread()


def _is_per_thread(library: Any) -> bool:
    return library.internal_api == "mkl" or getattr(library, "threading_layer", "") == "openmp"


_lock = threading.Lock()
_holders: list[list[int]] = []  # For each block that is open, the counts before the first of them.


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS on one thread, so that its sums do not depend on the number of cores.

    A limit that the whole process shares lasts until the last thread has left.
    """
    with _lock:
        mine = [library.num_threads for library in _blas()]
        _holders.append(_holders[0] if _holders else mine)
        for library, count in zip(_blas(), mine, strict=True):
            if count != 1:
                _set_threads(library, 1)
    try:
        yield
    finally:
        with _lock:
            for library, own, first in zip(_blas(), mine, _holders.pop(), strict=True):
                if _is_per_thread(library) or not _holders:
                    _set_threads(library, own if _is_per_thread(library) else first)
