"""Resolving a log: whatever the order and however often records arrived, the same entries stand."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from rillrec.events import Scale
from rillrec.facts.records import ACTION, RATING, RETRACT, TAG, UNTAG, text_hash
from rillrec.facts.rows import Array, Rows, kernel

LIKED = 0.5  # the taste of a rating at the foot of the scale's top quarter

ENTRY = np.dtype(
    [
        ("time", "<i8"),  # of the newest rating or action, in microseconds; 0 is undated
        ("id", "<i4"),  # the item in a history, the user among raters
        ("rating", "<f4"),  # NaN where there are only actions
        ("taste", "<f4"),  # -1 to 1: the rating's place on the scale, or the actions' clipped weight
        ("acted", "<f4"),  # the actions' weights, summed with damped counts
        ("actions", "<i4"),  # how many stand
        ("liked", "<i4"),  # 1 liked, -1 disliked, 0 neither
    ]
)


class Meaning(NamedTuple):
    """What ratings and actions say about taste."""

    low: float
    high: float
    labels: Array
    weights: Array

    @classmethod
    def of(cls, scale: Scale, actions: Mapping[str, float]) -> Self:
        labels = np.array([text_hash(name)[0] for name in actions], np.uint32)
        return cls(float(scale.low), float(scale.high), labels, np.array(list(actions.values()), np.float64))


def resolve(logs: Rows, own_hashes: Array, other_hashes: Array, meaning: Meaning, before: Array | None = None) -> Rows:
    """One entry per id in each log, oldest first. Equal times are ordered by a hash of the two external ids.

    `before` continues one log from its entries so far; every record must then be newer than those it was made from.
    """
    before = np.zeros(0, ENTRY) if before is None else before
    entries = np.empty(len(logs.data) + len(before), ENTRY)
    entries[: len(before)] = before
    lengths = _resolve(
        logs.start, logs.stop, logs.data, own_hashes, other_hashes, *meaning, entries, len(before),
        np.zeros(len(other_hashes), np.int64),
    )  # fmt: skip
    return Rows.of_lengths(lengths, entries[: lengths.sum()])


def compact(records: Array) -> Array:
    """Without repeats and whatever a newer record overrides. Retractions stay, for events that arrive late."""
    if not len(records):
        return records
    columns = [records[name] for name in ("lead", "value", "label", "kind", "time", "id")]
    records = records.take(np.lexsort(columns))
    records = records.compress(_last_of_runs([records[name] for name in ("id", "time", "kind", "label", "value")]))
    ids, kind, position = records["id"], records["kind"], np.arange(len(records))
    next_retraction = np.minimum.accumulate(np.where(kind == RETRACT, position, len(records))[::-1])[::-1]
    next_retraction = np.append(next_retraction[1:], len(records))
    records = records.compress(np.append(ids, -1)[next_retraction] != ids)

    kind = records["kind"]
    is_tag = (kind == TAG) | (kind == UNTAG)
    subject = [
        np.where(kind == ACTION, np.arange(len(records)), -1),  # no action overrides another
        np.where(is_tag, records["value"], 0),
        records["label"],
        np.where(is_tag, TAG, kind),
        records["id"],
    ]
    order = np.lexsort(subject)
    records = records.take(order[_last_of_runs([column[order] for column in subject])])
    return records.take(np.argsort(records["time"], kind="stable"))


def _last_of_runs(columns: list[Array]) -> Array:
    return np.append(np.logical_or.reduce([column[1:] != column[:-1] for column in columns]), True)


@kernel
def pair_hash(first: np.uint64, second: np.uint64) -> np.uint64:
    """Orders one user's items, or one item's users, differently from anyone else's."""
    mixed = (first ^ second) * np.uint64(0x9E3779B97F4A7C15)
    return mixed ^ (mixed >> np.uint64(29))


@kernel
def _precedes(records: Array, first: int, second: int, own: np.uint64, hashes: Array) -> bool:
    a, b = records[first], records[second]
    if a["time"] != b["time"]:
        return a["time"] < b["time"]
    if a["id"] != b["id"]:
        return bool(pair_hash(own, hashes[a["id"]]) < pair_hash(own, hashes[b["id"]]))
    if a["kind"] != b["kind"]:
        return a["kind"] < b["kind"]
    if a["label"] != b["label"]:
        return a["label"] < b["label"]
    return a["value"] < b["value"]


@kernel
def _sort(records: Array, order: Array, spare: Array, first: int, last: int, own: np.uint64, hashes: Array) -> None:
    """A merge sort that passes once over records which arrived in order, as most do."""
    width = 1
    while width < last - first:
        for left in range(first, last - width, 2 * width):
            middle, end = left + width, min(left + 2 * width, last)
            if not _precedes(records, order[middle], order[middle - 1], own, hashes):
                continue
            for position in range(left, middle):
                spare[position] = order[position]
            a, b, out = left, middle, left
            while a < middle:
                if b < end and _precedes(records, order[b], spare[a], own, hashes):
                    order[out] = order[b]
                    b += 1
                else:
                    order[out] = spare[a]
                    a += 1
                out += 1
        width *= 2


@kernel
def _resolve(
    start: Array, stop: Array, records: Array, own_hashes: Array, hashes: Array,
    low: float, high: float, labels: Array, weights: Array, entries: Array, given: int, slot: Array,
) -> Array:  # fmt: skip
    order, spare = np.arange(len(records)), np.empty(len(records), np.int64)
    lengths = np.zeros(len(start), np.int64)
    for position in range(given):
        slot[entries[position]["id"]] = position + 1
    base, filled = 0, given
    for row in range(len(start)):
        own = own_hashes[row]
        _sort(records, order, spare, start[row], stop[row], own, hashes)
        for position in range(start[row], stop[row]):
            record = records[order[position]]
            repeated = position > start[row] and not _precedes(
                records, order[position - 1], order[position], own, hashes
            )
            if repeated or record["kind"] == TAG or record["kind"] == UNTAG:
                continue
            entry, earlier = entries[filled], slot[record["id"]] - 1
            if earlier >= 0:
                entries[filled] = entries[earlier]
                entries[earlier]["id"] = -1
            else:
                entry["id"], entry["rating"] = record["id"], np.nan
                entry["taste"], entry["acted"], entry["actions"], entry["liked"] = 0, 0, 0, 0
            if record["kind"] == RETRACT:
                slot[record["id"]] = 0
                continue
            entry["time"] = record["time"]
            if record["kind"] == RATING:
                taste = min(max(2 * (record["value"] - low) / (high - low) - 1, -1.0), 1.0)
                entry["rating"], entry["taste"] = record["value"], taste
                entry["liked"] = int(taste >= LIKED - 1e-6) - int(taste <= 1e-6 - LIKED)
            else:
                weight = 0.0
                for action in range(len(labels)):
                    if labels[action] == record["label"]:
                        weight = weights[action] * np.log2(1 + np.float64(record["value"]))
                _act(entries, filled, weight)
            filled += 1
            slot[record["id"]] = filled
        kept = base
        for position in range(base, filled):
            if entries[position]["id"] >= 0:
                slot[entries[position]["id"]] = 0
                entries[kept] = entries[position]
                kept += 1
        lengths[row] = kept - base
        base = filled = kept
    return lengths


@kernel
def _act(entries: Array, position: int, weight: float) -> None:
    """A dislike overrides what came before it; only an action as strong, or a rating, overrides a dislike."""
    entry = entries[position]
    entry["actions"] += 1
    if weight < 0:
        entry["acted"] = max(weight, -1.0)
    elif entry["acted"] >= 0:
        entry["acted"] += weight
    elif weight >= -entry["acted"]:
        entry["acted"] = weight
    if np.isnan(entry["rating"]) or weight < 0:
        entry["taste"] = min(entry["acted"], 1.0)
        entry["liked"] = int(entry["acted"] > 0) - int(entry["acted"] < 0)
