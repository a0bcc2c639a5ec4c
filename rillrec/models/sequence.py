"""`sequence`: what people chose just after, and just before, the user's latest items."""

from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta

from rillrec.facts.history import pair_hash
from rillrec.facts.rows import Array, Ids, Rows, as_ids, kernel
from rillrec.models.base import SCORED, Because, Model, Query, Scores
from rillrec.models.popularity import ACTIVITY
from rillrec.models.source import Source, Table
from rillrec.models.tables import HISTORY, RATERS
from rillrec.models.top import best

WINDOW = 20  # steps either side of an item in a history
STEP_DECAY = 0.85
BACKWARD = 0.7  # what an item before counts for, beside one after
SHRINK = 10.0  # added to both items' counts, so that one coincidence is not a strong link
REASONS = 3


def _followers(source: Source, items: Ids) -> Rows:
    raters = source.rows(RATERS, items).take(items, source.caps.raters)
    histories = source.rows(HISTORY, as_ids(raters.data["id"]))
    counts = source.whole(ACTIVITY)
    found = np.empty(len(items) * source.caps.neighbours, SCORED)
    hashes = source.hashes
    lengths = _link(items, raters, histories, counts, hashes["user"], hashes["item"], source.caps.neighbours, found)
    return Rows.of_lengths(lengths, found[: lengths.sum()])


SEQUENCE = Table("sequence", "item", _followers, SCORED, reads=(ACTIVITY,))


class Sequence(Model, frozen=True):
    name: ClassVar[str] = "sequence"
    views: ClassVar[tuple[Table, ...]] = (ACTIVITY, SEQUENCE)

    recent: Annotated[int, Meta(ge=1, le=1000)] = 20  # how many of the user's latest items count
    decay: Annotated[float, Meta(gt=0, le=1)] = 0.8  # what each counts for, beside the one after it

    def score(self, query: Query, source: Source) -> Scores:
        return _summed(source, *self._latest(query))

    def explain(self, query: Query, source: Source, items: Ids) -> list[Because]:
        own, weights = self._latest(query)
        return [Because(strongest(own, shares), []) for shares in links(source, own, items) * weights]

    def _latest(self, query: Query) -> tuple[Ids, Array]:
        entries = query.history[query.history["liked"] >= 0][: -self.recent - 1 : -1]
        return as_ids(entries["id"]), (self.decay ** np.arange(len(entries))).astype(np.float32)


def similar_items(source: Source, items: Ids) -> Scores:
    return _summed(source, items, np.ones(len(items), np.float32))


def links(source: Source, own: Ids, items: Ids) -> Array:
    """How strongly each of `own` (columns) leads to each of `items` (rows)."""
    rows = source.rows(SEQUENCE, own).take(own)
    distinct, places = np.unique(items, return_inverse=True)
    wanted = np.isin(rows.data["id"], distinct)
    found = np.zeros((len(distinct), len(own)), np.float32)
    found[np.searchsorted(distinct, rows.data["id"][wanted]), rows.owners()[wanted]] = rows.data["score"][wanted]
    return found[places]


def strongest(own: Ids, shares: Array) -> list[int]:
    order = np.argsort(-shares, kind="stable")[:REASONS]
    return own[order[shares[order] > 0]].tolist()


def _summed(source: Source, items: Ids, weights: Array) -> Scores:
    rows = source.rows(SEQUENCE, items)
    return Scores(*_sum_rows(rows, items, weights, source.count("item")))


@kernel
def _sum_rows(rows: Rows, items: Ids, weights: Array, count: int) -> tuple[Ids, Array]:
    room = 0
    for item in items:
        room += rows.stop[item] - rows.start[item]
    slot, found, sums = np.zeros(count, np.int32), np.empty(room, np.int32), np.zeros(room, np.float32)
    filled = 0
    for position in range(len(items)):
        for at in range(rows.start[items[position]], rows.stop[items[position]]):
            other = rows.data[at]["id"]
            if other >= count:
                continue
            if slot[other] == 0:
                found[filled] = other
                filled += 1
                slot[other] = filled
            sums[slot[other] - 1] += weights[position] * rows.data[at]["score"]
    return found[:filled], sums[:filled]


@kernel
def _place(histories: Rows, user: int, time: int, order: np.uint64, user_hash: np.uint64, item_hashes: Array) -> int:
    """Where the entry with this time and this rank among equal times stands, or would stand, in a history."""
    low, high = histories.start[user], histories.stop[user]
    while low < high:
        middle = (low + high) // 2
        entry = histories.data[middle]
        if entry["time"] < time or (entry["time"] == time and pair_hash(user_hash, item_hashes[entry["id"]]) < order):
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def _link(
    items: Ids, raters: Rows, histories: Rows, counts: Rows, user_hashes: Array, item_hashes: Array, keep: int,
    found: Array,
) -> Array:  # fmt: skip
    lengths = np.zeros(len(items), np.int64)
    sums = np.zeros(len(item_hashes), np.float32)
    touched, scores = np.empty(len(item_hashes), np.int32), np.empty(len(item_hashes), np.float32)
    filled = 0
    for row in range(len(items)):
        item, support, met = items[row], 0, 0
        for at in range(raters.start[row], raters.stop[row]):
            rater = raters.data[at]
            if rater["time"] == 0 or rater["liked"] < 0:
                continue
            user = rater["id"]
            order = pair_hash(user_hashes[user], item_hashes[item])
            place = _place(histories, user, rater["time"], order, user_hashes[user], item_hashes)
            if place == histories.stop[user] or histories.data[place]["id"] != item:
                continue  # the two logs were read either side of a newer event
            support += 1
            for direction in (1, -1):
                weight = 1.0 if direction == 1 else BACKWARD
                for gap in range(1, WINDOW + 1):
                    near = place + direction * gap
                    if not histories.start[user] <= near < histories.stop[user] or histories.data[near]["time"] == 0:
                        break
                    other = histories.data[near]["id"]
                    if histories.data[near]["liked"] >= 0:
                        if sums[other] == 0:
                            touched[met] = other
                            met += 1
                        sums[other] += weight
                    weight *= STEP_DECAY
        for position in range(met):
            other, users = touched[position], 0
            if other < len(counts.start) and counts.stop[other] > counts.start[other]:
                users = counts.data[counts.start[other]]["users"]
            scores[position] = sums[other] / np.sqrt((support + SHRINK) * (users + SHRINK))
            sums[other] = 0
        for position in best(touched[:met], scores[:met], item_hashes, keep):
            found[filled]["id"], found[filled]["score"] = touched[position], scores[position]
            filled += 1
            lengths[row] += 1
    return lengths
