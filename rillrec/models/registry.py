"""Every model and similarity measure, by the name that users give. Modules load when first asked for."""

from collections.abc import Callable, Iterable
from functools import cache
from pkgutil import resolve_name
from typing import Any

import msgspec

from rillrec.errors import RillrecError
from rillrec.facts.rows import Ids
from rillrec.models.base import Model, Scores
from rillrec.models.source import Arrays, Source, Table
from rillrec.settings import Settings

MODELS = {
    "auto": "auto:Auto",
    "popular": "popularity:Popular",
    "trending": "popularity:Trending",
    "sequence": "sequence:Sequence",
    "item-knn": "knn:ItemKnn",
    "user-knn": "knn:UserKnn",
    "slope-one": "slope_one:SlopeOne",
    "gray-sheep": "gray_sheep:GraySheep",
    "tfidf": "tfidf:Tfidf",
    "wu-palmer": "semantic:WuPalmer",
    "noun-cosine": "semantic:NounCosine",
    "lemma-cosine": "semantic:LemmaCosine",
    "weighted": "hybrids:Weighted",
    "inverse-rank": "hybrids:InverseRank",
    "svdpp": "svdpp:Svdpp",
    "svdpp-w": "svdpp:SvdppW",
    "svdpp-r": "svdpp:SvdppR",
    "svdpp-knn": "svdpp:SvdppKnn",
    "temporal": "temporal:Temporal",
}

# A measure takes the Source and some ids, and scores others by their summed similarity to those.
Measure = Callable[[Source, Ids], Scores]
ITEM_MEASURES = {
    "auto": "hybrids:similar_auto",
    "cosine": "similarity:items_by_cosine",
    "adjusted-cosine": "similarity:items_by_adjusted_cosine",
    "pearson": "similarity:items_by_pearson",
    "tfidf": "tfidf:similar_items",
    "weighted": "hybrids:similar_weighted",
    "sequence": "sequence:similar_items",
    "together": "together:similar_items",
}
USER_MEASURES = {
    "cosine": "similarity:users_by_cosine",
    "adjusted-cosine": "similarity:users_by_adjusted_cosine",
    "pearson": "similarity:users_by_pearson",
}


def get_model(name: str, settings: Settings) -> Model:
    parameters = settings.models.get(name)
    return _configured(name, msgspec.json.encode(parameters) if parameters else b"{}")


def item_measure(name: str) -> Measure:
    return _named("measure", name, ITEM_MEASURES)


def user_measure(name: str) -> Measure:
    return _named("measure", name, USER_MEASURES)


def model_views() -> list[Table]:
    return [table for name in MODELS for table in _named("model", name, MODELS).views]


def fit_models(models: Iterable[Model], source: Source) -> dict[str, Arrays]:
    """Fits each model once, after its parts, and makes the result the source's live model."""
    learned: dict[str, Arrays] = {}

    def fit(model: Model) -> None:
        if model.name not in learned:
            learned[model.name] = {}
            for part in model.parts(source):
                fit(part)
            learned[model.name] = model.fit(source)
            source.adopt({**source.learned, **learned})

    for model in models:
        fit(model)
    return learned


@cache
def _configured(name: str, parameters: bytes) -> Model:
    try:
        return msgspec.json.decode(parameters, type=_named("model", name, MODELS), strict=False)
    except msgspec.ValidationError as error:
        raise RillrecError(f"parameters of {name}: {error}") from None


def _named(kind: str, name: str, known: dict[str, str]) -> Any:
    if name not in known:
        raise RillrecError(f"unknown {kind} {name[:60]!r}; choose from {', '.join(known)}")
    return resolve_name(f"rillrec.models.{known[name]}")
