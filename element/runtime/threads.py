"""Share one image's work among threads, without OpenCV or BLAS adding threads of their own."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import chain, islice
from typing import Any

from joblib import cpu_count

from element.errors import InputError

ParallelMap = Callable[..., Iterable]  # works like map


def thread_count(n_jobs: int | None) -> int:
    """How many threads to use: None and -1 mean every usable core, -2 all but one, and so on."""
    if n_jobs == 0:
        raise InputError("the number of jobs cannot be 0")
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    return max(1, _usable_cores() + 1 + (n_jobs or -1))


@cache
def _usable_cores() -> int:
    return cpu_count()  # joblib knows a container's quota, which it reads from files


@contextmanager
def threads(n_jobs: int | None) -> Iterator[ParallelMap]:
    """Yield a `map` that runs on `n_jobs` threads. No thread outlives it, so forking is safe."""
    helpers = thread_count(n_jobs) - 1

    def parallel_map(function: Callable, items: Iterable) -> list:
        # The caller works too: a task is often shorter than the time it takes to wake a thread.
        work = list(enumerate(items))
        results, queue = [None] * len(work), iter(work)

        def drain(jobs: Iterable) -> None:
            for index, item in jobs:
                results[index] = function(item)

        # It takes the first task, which may share out more: only the pool's threads can help.
        own = chain(list(islice(queue, 1)), queue)
        helping = [pool.submit(drain, queue) for _ in range(min(helpers, len(work) - 1))]
        drain(own)
        for future in helping:
            if not future.cancel():
                future.result()
        return results

    with _libraries.serial(), ThreadPoolExecutor(max(helpers, 1)) as pool:
        yield parallel_map


def together(parallel_map: ParallelMap, *tasks: Callable[[], Any]) -> list:
    """The results of some tasks, run side by side. The caller takes the first."""
    return list(parallel_map(lambda task: task(), tasks))


class _LibraryThreads:
    """Their thread counts belong to the process, so the last caller to leave restores them.

    An idle BLAS thread spins, and would take a whole core from ours.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock, self._callers, self._restore = threading.Lock(), 0, ExitStack()

    @contextmanager
    def serial(self) -> Iterator[None]:
        import cv2

        with self._lock:
            if not self._callers:
                if (before := cv2.getNumThreads()) > 1:
                    self._restore.callback(cv2.setNumThreads, before)
                cv2.setNumThreads(0)  # 1 would join the pool's threads, and hang after a fork
                self._restore.enter_context(_blas().limit(limits=1))
            self._callers += 1
        try:
            yield
        finally:
            with self._lock:
                self._callers -= 1
                if not self._callers:
                    self._restore.close()


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


_libraries = _LibraryThreads()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_libraries.reset)
