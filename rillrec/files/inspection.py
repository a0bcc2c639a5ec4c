"""Reading one file through, to learn how to turn it into events."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from typing import Any, NamedTuple

from rillrec.decoding import decode_event
from rillrec.errors import RillrecError
from rillrec.events import Rating, Scale, epoch_seconds
from rillrec.files.chunks import Chunk, Table, each
from rillrec.files.delimited import Delimited
from rillrec.files.inputs import Input
from rillrec.files.jsonfiles import JsonFile
from rillrec.files.layout import ATTRIBUTES, MIXED, Unrecognised, find_column, listed
from rillrec.files.mapping import Mapper, default_action
from rillrec.files.names import type_by_file_name
from rillrec.files.options import ImportOptions
from rillrec.files.recognition import recognise
from rillrec.files.survey import Survey
from rillrec.files.where import parse_clauses, row_filter
from rillrec.settings import Settings

Progress = Callable[[int], object]  # is told how many more rows have been read


@dataclass
class Reading:
    """How a file is read, and what has become of its rows so far."""

    path: str
    format: str
    type: str
    rows: int = 0
    columns: dict[str, str] = field(default_factory=dict)  # by field
    attributes: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    action: str | None = None
    time_format: str | None = None
    decimal: str = "."
    ratings: tuple[float, float] | None = None  # the lowest and the highest
    accepted: int = 0
    filtered: int = 0
    rejected: Counter[str] = field(default_factory=Counter)  # by reason
    examples: dict[str, str] = field(default_factory=dict)  # the first row rejected for each reason


class Part(NamedTuple):
    """The unchecked events of a chunk."""

    chunk: Chunk
    events: list[Any]
    failures: dict[int, str]
    filtered: int = 0


@dataclass
class Inspected:
    source: Input
    reading: Reading
    parts: Callable[[], Iterator[Part]]
    ratings: Counter[float]
    scale: Scale | None = None  # if the file states it
    used: set[str] = field(default_factory=set)  # the columns that options name and this file has


def inspect(source: Input, options: ImportOptions, settings: Settings, zone: tzinfo, progress: Progress) -> Inspected:
    table = _open_table(source, options)
    if isinstance(table, JsonFile) and _holds_own_events(table, options):
        return _inspect_events(source, table, progress)

    hint = type_by_file_name(source.name)
    asked = parse_clauses(options.where)
    found = _find_columns([*options.map.values(), *(clause[0] for clause in asked)], table, source, hint)
    mapped = {name: found[wanted] for name, wanted in options.map.items() if wanted in found}
    if ATTRIBUTES in options.map:  # names the parent of columns
        mapped[ATTRIBUTES] = found[options.map[ATTRIBUTES]] = options.map[ATTRIBUTES]
    options = replace(options, map=mapped)
    keep = row_filter([(found[name], *rest) for name, *rest in asked if name in found], options.decimal or ".")  # type: ignore[misc]

    empty = Chunk([], lambda _: [], str)
    sample = next((chunk for chunk in map(keep, table.chunks()) if chunk.lines), empty)
    if not source.named and options.type and hint not in (None, options.type):
        raise Unrecognised(f"is named like a file of {hint}s, and --type is {options.type}")
    layout = recognise(table, sample, options, hint, settings.actions)
    survey, rows = Survey(table, layout, options, zone, sample), 0
    for chunk in table.chunks():
        survey.see(keep(chunk))
        rows += len(chunk.lines) + len(chunk.broken)
        progress(len(chunk.lines) + len(chunk.broken))
    spelling = survey.spelling()

    def parts() -> Iterator[Part]:
        mapper = Mapper(layout, spelling, options, settings.actions)
        for chunk in table.chunks():
            kept = keep(chunk)
            yield Part(kept, *mapper.events(kept), len(chunk.lines) - len(kept.lines))

    taken = {*layout.fields.values(), *layout.attributes.values()}
    reading = Reading(
        source.name,
        table.format,
        layout.type,
        rows,
        columns=layout.fields,
        attributes=list(layout.attributes),
        ignored=[column for column in table.columns if column and column not in taken],
        action=default_action(options) if layout.type in ("rating", "action") else None,
        time_format=survey.time_in_words(spelling.time_format),
        decimal=spelling.decimal,
    )
    scale = table.scale if isinstance(table, JsonFile) else None
    return Inspected(source, reading, parts, survey.ratings(spelling.decimal), scale, set(found))


def _open_table(source: Input, options: ImportOptions) -> Table:
    with source.binary() as stream:
        is_parquet = stream.read(4) == b"PAR1"
    if is_parquet:
        from rillrec.files.parquet import Parquet  # loads Arrow

        return Parquet(source)
    with source.text(options.encoding) as text:
        start = text.read(4096).lstrip()
    if not start:
        raise Unrecognised("is empty")
    if start.count("\0") > len(start) / 10:
        raise RillrecError(f"is not {options.encoding} text; name its encoding, such as --encoding utf-16-le")
    if re.match(r'\{\s*["}]|\[\s*[{\]]', start) or re.search(r"\.(nd)?jsonl?(\.\w+)?$", source.name.lower()):
        return JsonFile(source, options.encoding, start)
    return Delimited(source, options)


def _find_columns(names: Sequence[str], table: Table, source: Input, hint: str | None) -> dict[str, str]:
    """Options may be meant for another file, so a name that is not here is no error yet."""
    if hint in ("item", "user") and not source.named:  # positions are meant for the ratings beside it
        names = [name for name in names if not name.isdecimal()]
    found = {name: column for name in names if (column := find_column(name, table.columns))}
    for name in names:
        parent = any(column.startswith(f"{name}.") for column in table.columns)
        if source.alone and name not in found and not parent:
            raise RillrecError(f"has no column {name!r}; its columns are {listed(table.columns)}")
    return found


def _holds_own_events(table: JsonFile, options: ImportOptions) -> bool:
    """An export, or events as the HTTP API takes them: these are read exactly as they are."""
    if options.map or options.where or options.type or options.action or options.time_format:
        return False
    _, texts = next(table.texts(), ((), []))
    events = [event for event in each(_event, [texts], {}) if event]
    times = [event.time for event in events if isinstance(event.time, str)]
    zoned = len(times) <= 2 * sum(time is not None for time in each(epoch_seconds, [times], {}))
    return options.unrated is None and zoned and (table.scale is not None or 2 * len(events) >= len(texts) > 0)


def _event(text: str) -> Any:
    return decode_event(text.encode())


def _inspect_events(source: Input, table: JsonFile, progress: Progress) -> Inspected:
    def parts() -> Iterator[Part]:
        for lines, texts in table.texts():
            failures: dict[int, str] = {}
            events = each(_event, [texts], failures)
            yield Part(Chunk(lines, lambda _: [], texts.__getitem__), events, failures)

    reading, ratings = Reading(source.name, f"{table.format} of rillrec events", MIXED), Counter[float]()
    for part in parts():
        ratings.update(event.rating for event in part.events if type(event) is Rating)
        reading.rows += len(part.events)
        progress(len(part.events))
    return Inspected(source, reading, parts, ratings, table.scale)
