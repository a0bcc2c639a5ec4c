"""Trained models: versioned arrays behind one pointer."""

import io
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import msgspec
import numpy as np

from rillrec.errors import NotReady
from rillrec.models.source import Arrays
from rillrec.store.connection import Stale, Store
from rillrec.store.messages import Marks

KEPT_ARRAYS = 4  # the live version, and those that rollback can reach
KEPT_REPORTS = 200
DEFAULTS = 0  # the version that is live before any retrain


class Version(msgspec.Struct):
    version: int
    time: datetime
    promoted: bool
    previous: int  # what was live before it
    report: dict[str, Any]


def load_arrays(store: Store, version: int) -> dict[str, Arrays]:
    if version == DEFAULTS:
        return {}
    if (blob := store.redis.hget(store.keys.models, version)) is None:
        raise Stale(f"version {version} has just been replaced")
    learned: dict[str, dict[str, Any]] = {}
    with np.load(io.BytesIO(blob), allow_pickle=False) as arrays:
        for path in arrays:
            model, name = path.split("/", 1)
            learned.setdefault(model, {})[name] = arrays[path]
    return dict(learned)


def list_versions(store: Store) -> list[Version]:
    """Newest first."""
    found = [msgspec.json.decode(text, type=Version) for text in store.redis.hvals(store.keys.versions)]
    return sorted(found, key=lambda entry: -entry.version)


def add_version(store: Store, learned: Mapping[str, Arrays] | None, report: dict[str, Any], live: int) -> Version:
    """Records a retrain. With arrays, switches to it, unless the live version has changed meanwhile."""
    number = store.redis.hincrby(store.keys.meta, "last_version", 1)
    entry = Version(number, datetime.now(UTC).replace(microsecond=0), learned is not None, live, report)
    with store.redis.pipeline() as both:
        both.hset(store.keys.versions, number, msgspec.json.encode(entry))
        if learned is not None:
            blob = io.BytesIO()
            paths: Any = {f"{model}/{name}": array for model, own in learned.items() for name, array in own.items()}
            np.savez(blob, allow_pickle=False, **paths)
            both.hset(store.keys.models, number, blob.getvalue())
        both.execute()
    if learned is not None:
        _switch(store, live, number)
    _prune(store)
    return entry


def roll_back(store: Store) -> int:
    """Returns the version that is now live."""
    live = store.counters().model
    if live == DEFAULTS:
        raise NotReady("nothing to roll back: no retrain has gone live")
    previous = next(entry.previous for entry in list_versions(store) if entry.version == live)
    if previous != DEFAULTS and not store.redis.hexists(store.keys.models, previous):
        raise NotReady(f"version {previous} is no longer stored: only the last {KEPT_ARRAYS} are kept")
    _switch(store, live, previous)
    return previous


def _switch(store: Store, live: int, version: int) -> None:
    # The marks go with the switch, so the new lists are published even if this process dies now.
    store.mark(Marks(everything=True, republish=True), "model", version, live)


def _prune(store: Store) -> None:
    versions = list_versions(store)
    previous = {entry.version: entry.previous for entry in versions}
    kept = [store.counters().model]
    while len(kept) < KEPT_ARRAYS and kept[-1] in previous:
        kept.append(previous[kept[-1]])
    if unreachable := set(map(int, store.redis.hkeys(store.keys.models))) - set(kept):
        store.redis.hdel(store.keys.models, *unreachable)
    if old := {entry.version for entry in versions[KEPT_REPORTS:]} - set(kept):
        store.redis.hdel(store.keys.versions, *old)
