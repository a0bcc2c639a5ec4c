"""A retrain, from facts to a judged candidate. The caller stores it, switches to it and publishes."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from rillrec.errors import NotReady
from rillrec.models.auto import Auto, seen_until, signal_shares
from rillrec.models.base import Model
from rillrec.models.memory import Facts, MemorySource
from rillrec.models.registry import MODELS, fit_models, get_model
from rillrec.models.rehearsal import newest_from
from rillrec.models.source import Arrays
from rillrec.offline.gate import DEPTH, FEWEST_QUERIES, Judgement, gate
from rillrec.settings import Settings

GATE_SHARE, GATE_EVENTS = 0.04, 10_000  # the newest events, which the blend is not fitted to


class Outcome(NamedTuple):
    learned: dict[str, Arrays]
    promote: bool
    report: dict[str, Any]


def train(facts: Facts, settings: Settings, live: Mapping[str, Arrays], progress: Callable[[str], None]) -> Outcome:
    """`live` is empty on the first retrain."""
    if len(facts.links):
        facts = Facts.of_source(MemorySource(facts, settings))
    auto, notes = Auto(), []
    since = max(newest_from(facts, GATE_SHARE, GATE_EVENTS), seen_until(live) + 1)
    progress("fitting auto")
    candidate = fit_models([auto], MemorySource(facts, settings, facts.records["time"] < since))
    progress("judging it on the newest events")
    judgement = gate(facts, settings, candidate, live, since)
    if not live and judgement.enough and judgement.gain.difference <= 0:
        candidate = {}
        notes.append("auto keeps its default weights: fitted ones did no better")

    source = MemorySource(facts, settings)
    source.adopt({**candidate, auto.name: auto.caught_up(candidate.get(auto.name, {}), source)})
    for name in MODELS:
        model = get_model(name, settings)
        if name not in source.learned and type(model).fit is not Model.fit:
            progress(f"fitting {name}")
            try:
                if not fit_models([model], source)[name]:
                    notes.append(f"{name} is left untrained: no events of the kind that it learns from")
            except NotReady as reason:
                notes.append(f"{name} is left untrained: {reason}")
    learned = {name: arrays for name, arrays in source.learned.items() if arrays}
    promote, verdict = _decide(judgement, first=not live)
    report = {
        "verdict": verdict,
        "queries": judgement.queries,
        "hit_rate": judgement.hit_rate,
        "weights": signal_shares(learned),
        "notes": notes,
    }
    return Outcome(learned, promote, report)


def _decide(judgement: Judgement, first: bool) -> tuple[bool, str]:
    events = f"{judgement.queries:,} events that neither has seen, by nDCG at {DEPTH}"
    if not judgement.enough:
        needed = f"{judgement.queries:,} new liked events, and it takes {FEWEST_QUERIES} by several users"
        return True, f"Promoted untested: too few events to judge by ({needed})."
    if first:
        return True, "Promoted: the first retrain always goes live."
    if not judgement.passed:
        return False, f"Not promoted: worse than the live model, beyond noise, on {events}."
    standing = "better than" if judgement.gain.low > 0 else "within noise of"
    return True, f"Promoted: {standing} the live model on {events}."
