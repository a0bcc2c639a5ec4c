"""The stored form of events: fixed-width records, links between users, and notes that hold text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import blake2b
from typing import Literal

import msgspec
import numpy as np

from rillrec.events import Action, Event, Forget, Item, Merge, Rating, Retract, Tag, Tombstone, User
from rillrec.facts.rows import Array, Ids, as_ids

Key = Literal["user", "item"]
Intern = Callable[[Key, Sequence[str | bytes]], Ids]  # bytes stand for the id whose digest they are

MICROS = 1_000_000
DIGEST_BYTES = 16

# At one time on one item, a later kind prevails.
RATING, ACTION, TAG, UNTAG, RETRACT = range(5)
RECORD = np.dtype(
    [
        ("time", "<i8"),  # microseconds
        ("id", "<i4"),  # the item in a user's log, the user in an item's log
        ("value", "<f4"),  # the rating, the action's count, or more bits of the tag's hash
        ("label", "<u4"),  # a hash of the action's name or of the tag
        ("lead", "<u4"),  # milliseconds by which the time was ahead of the arrival
        ("kind", "u1"),
    ]
)
NOBODY = -1
LINK = np.dtype(  # a merge; into NOBODY, a forget
    [("time", "<i8"), ("known", "<i8"), ("user", "<i4"), ("into", "<i4")]  # known: the earlier of time and arrival
)


class Note(msgspec.Struct, array_like=True, gc=False):
    known: int  # the earlier of the event's time and its arrival, in microseconds
    event: Tag | Retract | Item | User


@dataclass
class Batch:
    """Events as they are appended."""

    users: Ids  # whose each record is
    records: Array  # with the item as the id
    links: Array
    notes: dict[Key, dict[int, bytearray]]
    actions: set[str] = field(default_factory=set)

    def by_item(self) -> Array:
        """The same records, with the user as the id."""
        records = self.records.copy()
        records["id"] = self.users
        return records


def digest(name: str | bytes) -> bytes:
    return name if isinstance(name, bytes) else blake2b(name.encode(), digest_size=DIGEST_BYTES).digest()


def hashes_of(digests: bytes) -> Array:
    """64 bits of each digest: an order for ties that does not depend on arrival."""
    return np.frombuffer(digests, "<u8")[::2].copy()


@lru_cache(4096)
def text_hash(text: str) -> tuple[int, float]:
    """The `label` and `value` that stand for a text."""
    bits = digest(text)
    return int.from_bytes(bits[:4]), float(int.from_bytes(bits[4:7]))


def encode_batch(events: Sequence[Event], arrivals: Array, intern: Intern) -> Batch:
    """Takes checked events, and the arrival of each in epoch seconds."""
    times = np.rint(np.array([event.time for event in events], np.float64) * MICROS).astype(np.int64)
    known = np.minimum(times, np.rint(arrivals * MICROS).astype(np.int64))
    kinds = set(map(type, events))
    on_items: list[Rating | Action | Tag | Retract]
    if kinds <= {Rating, Action}:
        on_items, chosen = events, slice(None)  # type: ignore[assignment]
    else:
        chosen = [at for at, event in enumerate(events) if type(event) in (Rating, Action, Tag, Retract)]  # type: ignore[assignment]
        on_items = [events[at] for at in chosen]  # type: ignore[attr-defined]
    records = np.zeros(len(on_items), RECORD)
    records["time"] = times[chosen]
    records["lead"] = -((known - times)[chosen] // 1000)
    records["id"] = intern("item", [event.item for event in on_items])
    if kinds == {Rating}:
        records["value"] = [event.rating for event in on_items]  # type: ignore[union-attr]
    elif on_items:
        records["kind"], records["label"], records["value"] = zip(*map(_content, on_items), strict=True)
    return Batch(
        users=intern("user", [event.user for event in on_items]),
        records=records,
        links=_links(events if kinds & {Merge, Forget, Tombstone} else (), times, known, intern),
        notes=_notes(events if kinds & {Tag, Retract, Item, User} else (), known, intern),
        actions={event.action for event in on_items if type(event) is Action} if Action in kinds else set(),
    )


def _content(event: Rating | Action | Tag | Retract) -> tuple[int, int, float]:
    if isinstance(event, Action):
        return ACTION, text_hash(event.action)[0], event.count
    if isinstance(event, Rating):
        return RATING, 0, event.rating
    if event.tag is None:
        return RETRACT, 0, 0
    return TAG if isinstance(event, Tag) else UNTAG, *text_hash(event.tag)


def _links(events: Sequence[Event], times: Array, known: Array, intern: Intern) -> Array:
    found: list[tuple[int, str | bytes, str | bytes | None]] = []
    for at, event in enumerate(events):
        if isinstance(event, Merge):
            found.append((at, event.user, event.into))
        elif isinstance(event, Forget):
            found.append((at, event.user, None))
        elif isinstance(event, Tombstone):
            found.append((at, bytes.fromhex(event.digest), bytes.fromhex(event.into_digest or "") or None))
    links = np.zeros(len(found), LINK)
    if found:
        positions = [at for at, _, _ in found]
        links["time"], links["known"] = times[positions], known[positions]
        links["user"] = intern("user", [user for _, user, _ in found])
        links["into"] = NOBODY
        merges = as_ids([at for at, (_, _, into) in enumerate(found) if into])
        links["into"][merges] = intern("user", [into for _, _, into in found if into])
    return links


def _notes(events: Sequence[Event], known: Array, intern: Intern) -> dict[Key, dict[int, bytearray]]:
    lines: dict[Key, list[tuple[str, bytes]]] = {"user": [], "item": []}
    for at, event in enumerate(events):
        if isinstance(event, Tag | Item | User) or (isinstance(event, Retract) and event.tag is not None):
            line = msgspec.json.encode(Note(int(known[at]), event)) + b"\n"
            if isinstance(event, Item):
                lines["item"].append((event.item, line))
            else:
                lines["user"].append((event.user, line))
    notes: dict[Key, dict[int, bytearray]] = {"user": {}, "item": {}}
    for key, named in lines.items():
        for number, (_, line) in zip(intern(key, [name for name, _ in named]).tolist(), named, strict=True):
            notes[key].setdefault(number, bytearray()).extend(line)
    return notes
