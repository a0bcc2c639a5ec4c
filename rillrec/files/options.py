"""What a user can say about how to read their files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class ImportOptions:
    type: str | None = None
    map: Mapping[str, str] = field(default_factory=dict)  # an event's field: a column's name, or position from 1
    action: str | None = None
    where: Sequence[str] = ()
    unrated: float | None = None
    time_format: str | None = None
    timezone: str | None = None
    encoding: str = "utf-8"
    separator: str | None = None
    header: bool | None = None
    decimal: str | None = None
    rejects: Path | None = None
