"""Jobs that one process does at a time, and that pass to another if it dies or freezes."""

import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from enum import IntEnum

import redis

from rillrec.store.connection import Stale, Store

LEASE_MICROS = 4_000_000
RETRAIN_LEASE = "retrain"


class Hold(IntEnum):
    BUSY = 0
    TAKEN_OVER = 1
    KEPT = 2  # nobody else has held it since we last did


class Lease:
    def __init__(self, store: Store, name: str) -> None:
        self._store, self._name, self._token = store, name, secrets.token_hex(8)

    def hold(self) -> Hold:
        return Hold(self._store.run("hold", self._name, self._token, LEASE_MICROS))

    def release(self) -> None:
        with suppress(redis.RedisError):  # it runs out by itself
            self._store.run("hold", self._name, self._token, 0)

    def is_held(self) -> bool:
        """By anyone."""
        held = self._store.redis.hget(self._store.keys.leases, self._name)
        return held is not None and int(held.split()[1]) > self._store.now() * 1e6


@contextmanager
def renewing(renew: Callable[[], object]) -> Iterator[None]:
    """Keeps a lease while the body runs."""
    finished = threading.Event()

    def keep() -> None:
        while not finished.wait(LEASE_MICROS / 4e6):
            with suppress(redis.RedisError, Stale):  # the body finds out when it writes
                renew()

    thread = threading.Thread(target=keep, daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()
