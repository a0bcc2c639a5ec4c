"""Watches the services from a thread, so that requests fail at once while one hangs."""

import time

from rillrec.errors import Unavailable
from rillrec.streams.service import Service
from rillrec.streams.status import STALL_SECONDS, StallWatch, Status, read_status

HUNG_SECONDS = 3


class Monitor:
    def __init__(self, service: Service) -> None:
        self._service, self._stalls = service, StallWatch()
        self._asked_at: float | None = None

    def ping(self) -> None:
        self._asked_at = time.monotonic()
        try:
            self._service.store.redis.ping()
        finally:  # a refusal reaches requests as quickly as it reaches us
            self._asked_at = None

    def require_redis(self) -> None:
        if (asked := self._asked_at) is not None and time.monotonic() - asked > HUNG_SECONDS:
            raise Unavailable("Redis is not answering")

    def status(self) -> Status:
        status = read_status(self._service)
        if self._stalls.stalled(status) and status.workers:
            status.problems.append(f"The consumer has stalled: no event was applied in {STALL_SECONDS} seconds.")
        return status
