"""Run jobs on a Dask cluster that shares this machine's file system."""

import logging
import sys
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from element.batch.workers import Workers
from element.errors import InputError

_RECOUNT_SECONDS = 2


class ClusterWorkers(Workers):
    """The workers of a running Dask scheduler. Dask itself reruns the jobs of one that dies."""

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client, KilledWorker
        except ImportError:
            raise InputError("--scheduler needs Dask: install element-vessels[cluster]") from None
        for name in ("distributed", "distributed.client"):  # they log tracebacks of lost links
            logging.getLogger(name).setLevel(logging.CRITICAL)
        self.crash = KilledWorker
        try:
            self._client = Client(address, set_as_default=False)
        except (OSError, ValueError):
            raise InputError(f"no Dask scheduler answers at {address}") from None
        self._executor = self._client.get_executor(pure=False)
        self._count_threads()
        if not self._cluster_threads:
            print("Waiting for the cluster's first worker.", file=sys.stderr)

    def _count_threads(self) -> None:
        self._cluster_threads = sum(self._client.nthreads().values())
        self._counted = time.monotonic()

    def submit(self, work: Callable[[], Any]) -> Future:
        self._check_connection()
        return self._executor.submit(work)

    def capacity(self) -> int:
        # Workers come and go, as a queueing system grants them.
        if time.monotonic() > self._counted + _RECOUNT_SECONDS:
            self._check_connection()
            self._count_threads()
        return 3 * max(1, self._cluster_threads)

    def _check_connection(self) -> None:
        if self._client.status != "running":
            raise ConnectionError("the Dask scheduler was lost")

    def close(self) -> None:
        self._client.close()
