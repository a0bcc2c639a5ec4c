"""Comparing one user with all others through their items, or one item with all others through its raters.

The measures are those of Barbosa (2014), taken over co-rated entries.
"""

from typing import NamedTuple

import numpy as np

from rillrec.facts.rows import Array, Ids, Rows, kernel
from rillrec.models.top import best

# Sums over the entries that two have in common. x is the rating of the one compared, y that of the other.
SUMS = np.dtype([(name, "<f8") for name in ("shared", "rated", "x", "y", "xx", "yy", "xy", "tastes")])
ROUNDING = 1e-10  # a variance under this share of the sum of squares is none


class Comparison(NamedTuple):
    """An array that is empty does not apply. The others cover every id in `links`."""

    links: Rows  # the raters of items, to compare users; the histories of users, to compare items
    newest: int  # how many entries of each link are read
    link_means: Array  # taken from both ratings: adjusted cosine of items
    own_means: Array  # taken from each one's ratings: adjusted cosine of users
    pearson: bool
    sizes: Array  # each one's number of entries, to weigh an overlap as a share of them
    shrinkage: float


class Scratch(NamedTuple):
    """Clean between comparisons, so that a batch needs only one."""

    place: Ids  # one more than each id's position in `ids` and `sums`
    ids: Ids
    sums: Array

    @classmethod
    def of_size(cls, count: int) -> "Scratch":
        return cls(np.zeros(count, np.int32), np.empty(count + 1, np.int32), np.zeros(count, SUMS))


@kernel
def add_up(entries: Array, own: int, how: Comparison, scratch: Scratch) -> int:
    """Leaves the sums of those that overlap at the start of the scratch, and returns how many there are."""
    place, ids, sums = scratch
    start, stop, linked = how.links
    own_means, centred, pearson = how.own_means, len(how.own_means) > 0, how.pearson
    own_mean = _mean_rating(entries) if centred else 0.0
    count = 0
    for entry in entries:
        link, taste = entry["id"], entry["taste"]
        link_mean = np.float64(how.link_means[link]) if len(how.link_means) else 0.0
        x = entry["rating"] - link_mean - own_mean
        for at in range(max(start[link], stop[link] - how.newest), stop[link]):
            theirs = linked[np.uint64(at)]  # unsigned, to spare the check for a negative index
            other = np.uint32(theirs["id"])
            if other == own:
                continue
            ids[np.uint64(count)] = other
            known = place[other]
            count += known == 0
            known = known if known else count
            place[other] = known
            pair = sums[np.uint32(known - 1)]
            pair["shared"] += 1
            y = theirs["rating"] - link_mean
            if centred:
                y -= own_means[other]
            if np.isnan(x * y):
                pair["tastes"] += taste * theirs["taste"]
                continue
            pair["rated"] += 1
            pair["xx"] += x * x
            pair["yy"] += y * y
            pair["xy"] += x * y
            if pearson:
                pair["x"] += x
                pair["y"] += y
    for position in range(count):
        place[ids[position]] = 0
    return count


@kernel
def similarities(entries: Array, size: int, own: int, how: Comparison, scratch: Scratch) -> tuple[Ids, Array]:
    """Those with a positive similarity to `entries`, which are the newest of `size`. Small overlaps are shrunk."""
    count = add_up(entries, own, how, scratch)
    ids, sums, sizes = scratch.ids, scratch.sums, how.sizes
    others, scores = np.empty(count, np.int32), np.empty(count, np.float32)
    unread = size / max(len(entries), 1)
    kept = 0
    for position in range(count):
        pair = sums[position]
        shared, rated, xx, yy, xy = pair["shared"], pair["rated"], pair["xx"], pair["yy"], pair["xy"]
        if how.pearson and rated:
            xy -= pair["x"] * pair["y"] / rated
            xx -= pair["x"] * pair["x"] / rated
            yy -= pair["y"] * pair["y"] / rated
        # Actions have no variance to correlate, so each counts as the product of the two tastes.
        agreement = pair["tastes"]
        if xx > ROUNDING * pair["xx"] and yy > ROUNDING * pair["yy"] and xy * xy > ROUNDING * xx * yy:
            agreement += rated * xy / np.sqrt(xx * yy)
        most = max(np.sqrt(size * np.float64(sizes[ids[position]])) / unread, shared) if len(sizes) else shared
        others[kept], scores[kept] = ids[position], agreement / (most + how.shrinkage)
        kept += scores[kept] > 0
        pair["shared"] = pair["rated"] = pair["tastes"] = 0
        pair["x"] = pair["y"] = pair["xx"] = pair["yy"] = pair["xy"] = 0
    return others[:kept], scores[:kept]


@kernel
def fill_rows(
    owners: Ids, entries: Rows, sizes: Array, how: Comparison, scratch: Scratch, hashes: Array, keep: int, rows: Array
) -> Array:
    """Writes the `keep` most similar to each owner end to end, and returns how many each has."""
    lengths = np.zeros(len(owners), np.int64)
    filled = 0
    for row in range(len(owners)):
        own = entries.data[entries.start[row] : entries.stop[row]]
        others, scores = similarities(own, sizes[row], np.int64(owners[row]), how, scratch)
        for position in best(others, scores, hashes, keep):
            rows[filled]["id"], rows[filled]["score"] = others[position], scores[position]
            filled += 1
            lengths[row] += 1
    return lengths


@kernel
def _mean_rating(entries: Array) -> float:
    total, count = 0.0, 0
    for entry in entries:
        if not np.isnan(entry["rating"]):
            total += entry["rating"]
            count += 1
    return total / max(count, 1)
