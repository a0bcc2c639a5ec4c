"""The facts as events, which `import` restores."""

from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from rillrec.events import Action, Event, Merge, Rating, Retract, Tag, Tombstone, User
from rillrec.facts.history import compact
from rillrec.facts.notes import compact_notes, read_notes, tag_texts
from rillrec.facts.records import ACTION, MICROS, NOBODY, RATING, RETRACT, TAG, text_hash
from rillrec.facts.rows import Array, Ids, as_ids
from rillrec.recommend.profile import as_given
from rillrec.store.source import RedisSource

CHUNK = 1000


def export_lines(source: RedisSource) -> Iterator[bytes]:
    """NDJSON. Links come first, so that an import cut short never holds what a forget erased."""
    encode = msgspec.json.Encoder().encode_lines
    if scale := source.store.covering_scale():
        yield encode([{"type": "scale", "min": scale.low, "max": scale.high}])
    yield encode(_links(source))
    for ids in _chunks(source.count("item")):
        yield encode(note.event for log in source.notes("item", ids) for note in compact_notes(read_notes(log)))
    actions = {text_hash(name.decode())[0]: name.decode() for name in source.store.action_names()}
    for ids in _chunks(source.count("user")):
        yield encode(_of_users(source, ids, actions))


def _links(source: RedisSource) -> Iterator[Event]:
    identities = source.identities
    links, digests = identities.links, source.store.user_digests()
    users, into = as_ids(links["user"]), as_ids(np.where(links["into"] == NOBODY, links["user"], links["into"]))
    columns = (
        links[["time", "user", "into"]].tolist(),
        ~identities.standing_links(),
        source.user_names(users),
        source.user_names(into),
    )
    for (time, user, other), hidden, name, other_name in dict.fromkeys(zip(*columns, strict=True)):
        if hidden or name is None or other_name is None:
            yield Tombstone(digests(user), None if other == NOBODY else digests(other), time=time / MICROS)
        else:
            yield Merge(name, other_name, time=time / MICROS)


def _of_users(source: RedisSource, users: Ids, actions: dict[int, str]) -> Iterator[Event]:
    logs, identities = source.records("user", users), source.identities
    logs = logs.keep(identities.spared_records(users[logs.owners()], logs.data))
    for at, (name, log) in enumerate(zip(source.user_names(users), source.notes("user", users), strict=True)):
        if name is None:
            continue
        records, notes = logs.row(at), identities.spared_notes(users[at], read_notes(log))
        yield from (note.event for note in compact_notes(notes) if isinstance(note.event, User))
        yield from _of_records(source, name, compact(records), actions, tag_texts(notes))


def _of_records(
    source: RedisSource, user: str, records: Array, actions: dict[int, str], tags: dict[Any, str]
) -> Iterator[Event]:
    values: Any = as_given(records["value"])
    for (micros, number, bits, label, _, kind), value in zip(records.tolist(), values, strict=True):
        item, time = source.item_names[number], micros / MICROS
        if kind == RATING:
            yield Rating(user, item, value, time=time)
        elif kind == ACTION and label in actions:
            yield Action(user, item, actions[label], value, time=time)
        elif kind == RETRACT:
            yield Retract(user, item, time=time)
        elif kind >= TAG and (label, bits) in tags:
            yield (Tag if kind == TAG else Retract)(user, item, tags[label, bits], time=time)


def _chunks(count: int) -> Iterator[Ids]:
    return (np.arange(first, min(first + CHUNK, count), dtype=np.int32) for first in range(0, count, CHUNK))
