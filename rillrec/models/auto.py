"""`auto`, the default: a blend of what comes next and what is trending."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from rillrec.facts.rows import Ids
from rillrec.models.base import NO_SCORES, Because, Model, Query, Scores
from rillrec.models.popularity import Trending, activity
from rillrec.models.sequence import Sequence
from rillrec.models.source import Arrays, Source, Table

TREND_WEIGHT = 0.3


class Auto(Model, frozen=True):
    name: ClassVar[str] = "auto"
    views: ClassVar[tuple[Table, ...]] = Sequence.views

    def score(self, query: Query, source: Source) -> Scores:
        items, values = Sequence().score(query, source)
        if not len(items):
            return NO_SCORES
        trending = Trending().score(query, source)
        trend = np.zeros(source.count("item"), np.float32)
        trend[trending.items] = np.sqrt(trending.values / trending.values.max(initial=0))
        return Scores(items, values / values.max() + np.float32(TREND_WEIGHT) * trend[items])

    def explain(self, query: Query, source: Source, items: Ids) -> list[Because]:
        return Sequence().explain(query, source, items)

    def fit(self, source: Source) -> Arrays:
        return self.caught_up({}, source)

    def caught_up(self, learned: Arrays, source: Source) -> Arrays:
        return {**learned, "until": np.array([activity(source)["last"].max(initial=0)])}


def seen_until(learned: Mapping[str, Arrays]) -> int:
    """The time of the newest event that `auto` has learned from."""
    return int(learned[Auto.name]["until"][0]) if Auto.name in learned else 0


def signal_shares(learned: Mapping[str, Arrays]) -> dict[str, float]:
    return {"sequence": 1 / (1 + TREND_WEIGHT), "trend": TREND_WEIGHT / (1 + TREND_WEIGHT)}
