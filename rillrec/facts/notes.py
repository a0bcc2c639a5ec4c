"""Resolving the facts that hold text: item and user fields, and tags."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec

from rillrec.events import Item, Retract, Tag, User
from rillrec.facts.history import compact
from rillrec.facts.records import TAG, Note, text_hash
from rillrec.facts.rows import Array

_NOTES = msgspec.json.Decoder(Note)


class Listing(msgspec.Struct, frozen=True, gc=False):
    """An item in the catalogue."""

    declared: bool = False
    title: str | None = None
    description: str | None = None
    genres: Sequence[str] = ()
    attributes: dict[str, Any] = {}
    available: bool = True


class Person(msgspec.Struct, frozen=True, gc=False):
    declared: bool = False
    attributes: dict[str, Any] = {}
    interests: Sequence[str] = ()
    timezone: str | None = None


class UserTag(NamedTuple):
    item: int
    tag: str
    time: int


UNLISTED, STRANGER = Listing(), Person()


def read_notes(log: bytes) -> list[Note]:
    return _NOTES.decode_lines(log)


def write_notes(notes: Iterable[Note]) -> bytes:
    return msgspec.json.Encoder().encode_lines(notes)


def listing(notes: Sequence[Note]) -> Listing:
    return Listing(True, **_newest_fields(notes)) if notes else UNLISTED


def person(notes: Sequence[Note]) -> Person:
    notes = [note for note in notes if isinstance(note.event, User)]
    return Person(True, **_newest_fields(notes)) if notes else STRANGER


def tag_texts(notes: Sequence[Note]) -> dict[tuple[int, float], str]:
    return {text_hash(tag): tag for note in notes if (tag := getattr(note.event, "tag", None))}


def standing_tags(records: Array, notes: Sequence[Note]) -> list[UserTag]:
    """Records say which tags stand, and notes how they are spelled."""
    if not (texts := tag_texts(notes)):
        return []
    tags = compact(records[records["kind"] >= TAG])
    found = tags[tags["kind"] == TAG][["id", "label", "value", "time"]].tolist()
    standing = [
        UserTag(item, texts[label, value], time) for item, label, value, time in found if (label, value) in texts
    ]
    return sorted(standing, key=lambda tag: (tag.time, tag.tag))


def compact_notes(notes: Sequence[Note]) -> list[Note]:
    """Only the newest note of each tag, and those that still decide a field."""
    deciding: dict[object, Note] = {}
    for note in _oldest_first(notes):
        if isinstance(note.event, Tag | Retract):
            deciding[Tag, note.event.tag] = note
        else:
            deciding |= dict.fromkeys(["declared", *(field for field, _ in _fields(note.event))], note)
    return list({id(note): note for note in deciding.values()}.values())


def _oldest_first(notes: Sequence[Note]) -> Sequence[Note]:
    if len(notes) == 1:
        return notes
    return sorted(notes, key=lambda note: (note.event.time, msgspec.json.encode(note.event, order="sorted")))


def _fields(event: Item | User | Tag | Retract) -> Iterator[tuple[str | tuple[str], Any]]:
    """Each attribute is a field of its own, so that a new price leaves the brand alone."""
    for name in event.__struct_fields__:
        if name not in ("item", "user", "time") and (value := getattr(event, name)) is not None:
            if name == "attributes":
                yield from (((attribute,), setting) for attribute, setting in value.items())
            else:
                yield name, value


def _newest_fields(notes: Sequence[Note]) -> dict[str, Any]:
    newest = {field: value for note in _oldest_first(notes) for field, value in _fields(note.event)}
    attributes = {field[0]: value for field, value in newest.items() if isinstance(field, tuple) and value is not None}
    named = {field: value for field, value in newest.items() if isinstance(field, str)}
    return named | {"attributes": dict(sorted(attributes.items()))}
