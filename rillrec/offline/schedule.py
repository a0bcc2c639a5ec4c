"""Retrains in a process of their own: when asked for, and on a schedule."""

import logging
import threading
from datetime import UTC, datetime
from functools import partial
from multiprocessing.process import BaseProcess

from rillrec.errors import RillrecError
from rillrec.store.connection import Store, outages_explained
from rillrec.store.leases import RETRAIN_LEASE, Lease
from rillrec.store.versions import list_versions
from rillrec.streams.processes import BACKGROUND_NICENESS, Connect, start_child, stop_child

log = logging.getLogger(__name__)


class Retrains:
    def __init__(self, store: Store, connect: Connect) -> None:
        self._store, self._connect = store, connect
        self._child: BaseProcess | None = None
        self._attempted = datetime.now(UTC)
        self._lock = threading.Lock()

    def running(self) -> bool:
        """Here or anywhere else."""
        return (self._child is not None and self._child.is_alive()) or Lease(self._store, RETRAIN_LEASE).is_held()

    def start(self) -> bool:
        """False if one is running already."""
        with self._lock:
            if self.running():
                return False
            self._attempted = datetime.now(UTC)
            self._child = start_child(partial(_retrain, self._connect), BACKGROUND_NICENESS)
            return True

    def start_if_due(self, every: float) -> None:
        """Counts from the last retrain, so that restarts do not put the next one off for ever."""
        counters, now = self._store.counters(), datetime.now(UTC)
        if not every or counters.applied == counters.trained_on:
            return
        last = next((version.time for version in list_versions(self._store)), None)
        if last is None or self._child is not None:
            last = max(last or self._attempted, self._attempted)
        if (now - last).total_seconds() >= every:
            self.start()

    def close(self) -> None:
        if self._child is not None:
            stop_child(self._child)


def _retrain(connect: Connect) -> None:
    from rillrec.offline.retrain import retrain

    try:
        with outages_explained(), connect() as service:
            try:
                version = retrain(service)
            except Exception as error:
                service.store.note(retrain_error=str(error) if isinstance(error, RillrecError) else repr(error))
                raise
        log.info("Retrain %d: %s", version.version, version.report["verdict"])
    except RillrecError as error:
        log.warning("The retrain failed: %s", error)
