"""The events that apps send, and the rules that a valid one obeys."""

from collections.abc import Collection
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, NamedTuple
from zoneinfo import ZoneInfo

import msgspec
from msgspec import Meta, Struct

MAX_BATCH_EVENTS = 10_000
MAX_BODY_BYTES = 32 << 20
MAX_EVENT_BYTES = 256 << 10
MAX_ID_LENGTH = 256
MAX_SECONDS_AHEAD = 86_400
MILLISECONDS_FROM = 1e11
UNDATED = 0.0  # the time of a file row that has none: older than every dated event

if TYPE_CHECKING:  # what these fields hold once `Rules.check` has passed
    Id = str
    Time = float
else:
    Id = Annotated[str, Meta(min_length=1, max_length=MAX_ID_LENGTH)] | int
    Time = float | str | None

Word = Annotated[str, Meta(min_length=1, max_length=256)]
Words = Annotated[list[Word], Meta(max_length=256)]
Text = Annotated[str, Meta(max_length=4096)]
Digest = Annotated[str, Meta(pattern=r"\A[0-9a-f]{32}\Z")]
AttributeValue = Text | bool | int | float | Annotated[list[Text | int | float], Meta(max_length=256)] | None
Attributes = Annotated[dict[Word, AttributeValue], Meta(max_length=256)]


class Timed(Struct, tag_field="type", kw_only=True, omit_defaults=True, gc=False):
    time: Time = None  # type: ignore[assignment]


class Rating(Timed, tag="rating"):
    user: Id
    item: Id
    rating: float


class Action(Timed, tag="action"):
    user: Id
    item: Id
    action: Word
    count: Annotated[float, Meta(ge=1e-6, le=1e12)] = 1


class Retract(Timed, tag="retract"):
    user: Id
    item: Id
    tag: Word | None = None


class Tag(Timed, tag="tag"):
    user: Id
    item: Id
    tag: Word


class Item(Timed, tag="item"):
    item: Id
    title: Text | None = None
    description: Annotated[str, Meta(max_length=65_536)] | None = None
    genres: Words | None = None
    attributes: Attributes | None = None
    available: bool | None = None


class User(Timed, tag="user"):
    user: Id
    attributes: Attributes | None = None
    interests: Words | None = None
    timezone: Word | None = None


class Merge(Timed, tag="merge"):
    user: Id
    into: Id


class Forget(Timed, tag="forget"):
    user: Id


class Tombstone(Timed, tag="tombstone"):
    """An exported forget, or with `into_digest` a merge, of users who are known only by a digest of their id."""

    digest: Digest
    into_digest: Digest | None = None


Event = Rating | Action | Retract | Tag | Item | User | Merge | Forget | Tombstone


class Scale(NamedTuple):
    low: float = 0.0
    high: float = 5.0


USUAL_SCALES = (Scale(0, 1), Scale(1, 5), Scale(0, 5), Scale(0, 10), Scale(0, 100))


class Rules(NamedTuple):
    """What an event's shape alone cannot decide."""

    scale: Scale
    actions: Collection[str]

    def check(self, event: Event, arrival: float) -> None:
        """Makes ids strings and the time epoch seconds, in place. Raises ValueError with the reason to reject."""
        time = event.time
        if type(time) is not float or not 0 <= time <= arrival:
            event.time = arrival if time is None else _not_far_ahead(epoch_seconds(time), arrival)
        if type(event) is Rating:
            low, high = self.scale
            if not low <= event.rating <= high:
                raise ValueError(f"rating {event.rating:g} is off the scale {low:g} to {high:g}")
        elif type(event) is Action:
            if event.action not in self.actions:
                raise ValueError(f"unknown action {event.action!r}; the actions are {', '.join(self.actions)}")
        else:
            _check_uncommon(event)
            return
        if type(event.user) is not str:
            event.user = _digits(event.user)
        if type(event.item) is not str:
            event.item = _digits(event.item)


def epoch_seconds(time: float | str) -> float:
    """Reads RFC 3339, epoch seconds or epoch milliseconds."""
    try:
        seconds = float(time)
    except ValueError:
        try:
            moment = msgspec.convert(time, datetime)
        except msgspec.ValidationError:
            raise ValueError(f"time {str(time)[:40]!r} is neither RFC 3339 nor an epoch number") from None
        if moment.tzinfo is None:
            raise ValueError(f"time {time!r} has no offset; end it with Z or one such as +01:00") from None
        seconds = moment.timestamp()
    else:
        if seconds >= MILLISECONDS_FROM:
            seconds /= 1000
    if not 0 <= seconds < MILLISECONDS_FROM:
        raise ValueError("time is negative" if seconds < 0 else "time is over a day ahead")
    return seconds


def time_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except Exception:  # the name is looked up as a path and as a module, and either may raise anything
        raise ValueError(f"unknown timezone {name!r}; use a name such as Europe/Paris") from None


def _not_far_ahead(seconds: float, arrival: float) -> float:
    if seconds > arrival + MAX_SECONDS_AHEAD:
        raise ValueError("time is over a day ahead")
    return seconds


def _digits(number: object) -> str:
    if len(digits := str(number)) > MAX_ID_LENGTH:
        raise ValueError(f"an id has at most {MAX_ID_LENGTH} characters")
    return digits


def _check_uncommon(event: Event) -> None:
    for field in ("user", "item", "into"):
        if type(value := getattr(event, field, None)) is int:
            setattr(event, field, _digits(value))
    if isinstance(event, User) and event.timezone is not None:
        time_zone(event.timezone)
    if isinstance(event, Item | User) and len(msgspec.json.encode(event)) > MAX_EVENT_BYTES:
        raise ValueError(f"an event has at most {MAX_EVENT_BYTES:,} bytes")
