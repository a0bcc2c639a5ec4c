"""Appending events to the facts."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from rillrec.events import Event, Scale
from rillrec.facts.records import NOBODY, RATING, TAG, Batch, Key, digest, encode_batch
from rillrec.facts.rows import Array, Ids, Rows, as_ids
from rillrec.store.connection import Stale, Store, format_scale
from rillrec.store.messages import Change, Marks, distinct, pack

MOST_CACHED_IDS = 1_000_000


class Move(NamedTuple):
    """A batch is applied only if the partition's stored offset is still `before`, which is "" at first."""

    partition: str
    before: str
    after: str


class FactWriter:
    """For one thread. An event is an append to its user's log and its item's, so it needs no read and no lock."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._world = b""
        self._forget_numbers()

    def commit(
        self,
        events: Sequence[Event],
        arrivals: Array,
        moves: Sequence[Move],
        scale: Scale,
        rejected: int = 0,
        waited: float = 0,
        catching_up: bool = False,
    ) -> None:
        """Raises Stale, having written nothing, if another worker came first or Redis was reset."""
        if sum(map(len, self._numbers.values())) > MOST_CACHED_IDS:
            self._forget_numbers()
        self._world = self._world or self._store.open()
        try:
            batch = encode_batch(events, arrivals, self._intern)
            header = {
                "moves": moves,
                "actions": batch.actions,
                # From the first rating on the scale is part of the data.
                "scale": format_scale(scale) if (batch.records["kind"] == RATING).any() else "",
                "events": len(events),
                "rejected": rejected,
                "freshness": f"{waited:.6f}",
                "catching_up": int(catching_up),
            }
            self._store.run("commit", self._world, *self._arguments(batch, header))
        except Stale:
            self._forget_numbers()
            raise

    def _arguments(self, batch: Batch, header: dict[str, Any]) -> list[Any]:
        users, user_logs = _logs(batch.users, batch.records)
        items, item_logs = _logs(batch.records["id"], batch.by_item())
        user_notes, item_notes = batch.notes["user"], batch.notes["item"]
        logs: list[tuple[str, list[int], list[bytes]]] = [
            ("user", users.tolist(), user_logs),
            ("item", items.tolist(), item_logs),
            ("user-notes", list(user_notes), list(map(bytes, user_notes.values()))),
            ("item-notes", list(item_notes), list(map(bytes, item_notes.values()))),
        ]
        flat: list[Any] = []
        for name, numbers, chunks in logs:
            flat += numbers
            flat += chunks
            if name.startswith("user"):
                flat += map(self._user_names.__getitem__, numbers)
        linked = distinct(batch.links["user"], batch.links["into"][batch.links["into"] != NOBODY])
        flat += [
            part for user in linked.tolist() if user in self._user_names for part in (user, self._user_names[user])
        ]

        about_tags = batch.records["kind"] >= TAG
        noted_users = distinct(batch.users[about_tags], as_ids(list(user_notes)), linked)
        noted_items = distinct(batch.records["id"][about_tags], as_ids(list(item_notes)))
        marks = Marks(pack(users), pack(items), pack(noted_users), pack(noted_items))
        changes = [
            Change("records", "user", marks.users),
            Change("records", "item", marks.items),
            Change("notes", "user", marks.noted_users),
            Change("notes", "item", marks.noted_items),
        ]
        header["logs"] = [(name, len(numbers), name.startswith("user")) for name, numbers, _ in logs]
        header["dirty"] = len(users) + len(items) + len(noted_users) + len(noted_items)
        encode = msgspec.msgpack.encode
        changed = encode([change for change in changes if change.ids])
        return [msgspec.json.encode(header), changed, encode(marks), batch.links.tobytes(), *flat]

    def _intern(self, key: Key, names: Sequence[str | bytes]) -> Ids:
        known = self._numbers[key]
        try:
            return np.fromiter(map(known.__getitem__, names), np.int32, len(names))
        except KeyError:
            new = [name for name in dict.fromkeys(names) if name not in known]
        arguments = [part for name in new for part in (digest(name), name)] if key == "item" else map(digest, new)
        numbers = self._store.run("intern", self._world, key, *arguments)
        known.update(zip(new, numbers, strict=True))
        if key == "user":
            self._user_names |= {number: name for number, name in zip(numbers, new, strict=True) if type(name) is str}
        return self._intern(key, names)

    def _forget_numbers(self) -> None:
        self._world = b""
        self._numbers: dict[Key, dict[str | bytes, int]] = {"user": {}, "item": {}}
        self._user_names: dict[int, str] = {}


def _logs(owners: Array, records: Array) -> tuple[Ids, list[bytes]]:
    numbers, positions = np.unique(owners, return_inverse=True)
    return as_ids(numbers), Rows.grouped(positions, records, len(numbers)).to_bytes()
