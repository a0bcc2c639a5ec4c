"""How things stand, and in plain words what is wrong."""

import time

from msgspec import Struct

from rillrec.errors import Unavailable
from rillrec.models.popularity import activity
from rillrec.models.source import Source
from rillrec.store.connection import Counters, parse_scale
from rillrec.streams.service import Service

STALL_SECONDS = 30


class Status(Struct):
    users: int
    items: int
    ratings: int
    actions: int
    tags: int
    dead_letters: int
    lag: int  # events accepted and not yet applied
    dirty: int  # keys whose views are out of date
    model_version: int
    applied: int  # events so far, repeats included
    freshness_seconds: float  # from arrival to commit, in the last batch
    workers: int
    rating_scale: tuple[float, float] | None
    problems: list[str]  # faults of the service
    advice: list[str]  # what makes lists poorer than they could be


class StallWatch:
    """Notices events that wait while none are applied."""

    def __init__(self) -> None:
        self._applied, self._since = -1, time.monotonic()

    def stalled(self, status: Status) -> bool:
        if not status.lag or status.applied != self._applied:
            self._applied, self._since = status.applied, time.monotonic()
        return time.monotonic() - self._since > STALL_SECONDS


def read_status(service: Service) -> Status:
    store, problems = service.store, []
    try:
        lag = service.lag()
    except Unavailable as error:
        lag = 0
        problems.append(f"{error}. The lag is not known.")
    counters, workers = store.counters(), store.workers()
    dirty, letters = counters.marked - counters.done, counters.dead_letters - counters.replayed_letters
    if not workers and (lag or dirty):
        problems.append("No worker is running, so events and views wait. Start `rillrec up` or `rillrec worker`.")
    if not store.has_room():
        problems.append("Redis is out of memory, so no events are applied but erasures. Raise its maxmemory.")
    advice = [
        f"Retention deleted {int(count):,} events from {partition.decode()} before they were read."
        for partition, count in sorted(store.redis.hgetall(store.keys.gaps).items())
    ]
    if letters > 0:
        advice.append(f"{letters:,} events were rejected. `rillrec dead-letters` gives the reasons.")
    if counters.view_error:
        advice.append(
            f"A view failed ({counters.view_error}); the worker's log has the cause. A retrain tries it again."
        )
    if counters.retrain_error:
        advice.append(f"The last retrain failed: {counters.retrain_error}")
    if not (lag or dirty):
        advice += _thin_data(counters)
    return Status(
        counters.users, counters.items, counters.ratings, counters.actions, counters.tags, max(0, letters), lag, dirty,
        counters.model, counters.applied, counters.freshness, workers, parse_scale(counters.scale.encode()),
        problems, advice,
    )  # fmt: skip


def add_diagnosis(status: Status, source: Source) -> None:
    """Why users would all get the same list, where the counts alone do not show it."""
    if status.lag or status.dirty or status.users < 5:
        return
    rows = activity(source)
    entries = int(rows["users"].sum())
    if entries and int(rows["disliked"].sum()) > 0.9 * entries:
        low, high = source.scale
        status.advice.append(
            f"Nearly every rating is a dislike on the scale {low:g} to {high:g}, so users get the same list. "
            "If the scale is wrong, set RILLREC_RATING_MIN and RILLREC_RATING_MAX."
        )
    elif entries and rows["users"].max() == 1:
        status.advice.append(
            "No item has two users, so users get the same list unless items have text. "
            "Check that an item has the same id for every user."
        )


def _thin_data(counters: Counters) -> list[str]:
    events = counters.ratings + counters.actions
    if not events:
        return [
            "There are no ratings or actions yet, so users get the same list. Send events, or `rillrec import` a file."
        ]
    if counters.users == 1 and events > 20:
        return ["Every event is from one user, so everyone else gets the same list. Check the `user` field."]
    if counters.users >= 5 and events <= 1.05 * counters.users:
        return [
            "Almost no user has two events, so nothing links items and users get the same list. "
            "Check that a user keeps their id from one event to the next."
        ]
    if counters.users >= 5 and counters.items <= 10:
        return [f"There are only {counters.items} items, so users get much the same list. Check the `item` field."]
    return []
