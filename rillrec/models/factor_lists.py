"""Lists for many users at once from an SVD++ model: one matrix product in place of a request each."""

import numpy as np

from rillrec.facts.rows import Array, Ids, Rows, kernel
from rillrec.models.base import SCORED
from rillrec.models.folding import FactorModel
from rillrec.models.source import Source
from rillrec.models.tables import HISTORY
from rillrec.models.top import best

USERS_AT_ONCE = 256
SCORES_AT_ONCE = 1 << 24


def best_lists(model: FactorModel, source: Source, users: Ids, allowed: Array, count: int) -> Rows:
    """Each user's best `count` allowed items that they do not have, as SCORED, best first.

    A row is short where `score` would leave the page to be filled.
    """
    learned, histories = model.learned(source), source.rows(HISTORY, users)
    items, hashes = learned["items"], source.hashes["item"]
    barred = np.flatnonzero(~allowed[items])
    lists, lengths = np.empty((len(users), count), SCORED), np.zeros(len(users), np.int64)
    step = min(USERS_AT_ONCE, 1 + SCORES_AT_ONCE // len(items))
    for first in range(0, len(users), step):
        chunk = slice(first, first + step)
        folded = model.fold_in(histories.take(users[chunk], source.caps.history), source)
        values = model.values(folded.vectors, learned)
        values[:, barred] = -np.inf
        _choose(values, users[chunk], histories, learned["places"], items, hashes, lists[chunk], lengths[chunk])
        lengths[chunk] *= folded.cells.lengths() > 0
    return Rows.of_lengths(lengths, lists[np.arange(count) < lengths[:, None]])


@kernel
def _choose(
    values: Array, users: Ids, histories: Rows, places: Ids, items: Ids, hashes: Array, lists: Array, lengths: Array
) -> None:
    for row in range(len(users)):
        for at in range(histories.start[users[row]], histories.stop[users[row]]):
            place = places[min(histories.data[at]["id"], len(places) - 1)]
            if place >= 0:
                values[row, place] = -np.inf
        for place in best(items, values[row], hashes, lists.shape[1]):
            if values[row, place] > -np.inf:
                lists[row, lengths[row]]["id"], lists[row, lengths[row]]["score"] = items[place], values[row, place]
                lengths[row] += 1
