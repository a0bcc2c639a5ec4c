import json

import numpy as np
import pytest

from rillrec.events import UNDATED, Action, Forget, Merge
from rillrec.models.auto import Auto, seen_until
from rillrec.models.blend import DEFAULT
from rillrec.offline.gate import gate
from rillrec.offline.train import train
from rillrec.settings import Settings
from tests.support.evaluating import facts_of
from tests.support.walks import walk, walks

EARLY = walks(600, items=100, stride=3)
LATER = walks(100, items=100, stride=3, start=1.01e9, prefix="v")


def trained(events, live=None):
    outcome = train(facts_of(events), Settings(), live or {}, lambda step: None)
    json.dumps(outcome.report, allow_nan=False)
    assert all(np.isfinite(array).all() for array in outcome.learned["auto"].values())
    return outcome


def spoiled(learned):
    return {**learned, **DEFAULT._asdict(), "weights": -DEFAULT.weights}


@pytest.fixture(scope="module")
def first():
    return trained(EARLY)


def test_the_first_retrain_goes_live_with_every_model(first):
    assert first.promote
    assert {"auto", "svdpp", "svdpp-w", "svdpp-r", "svdpp-knn", "gray-sheep"} <= set(first.learned)
    assert seen_until(first.learned) == EARLY[-1].time * 1e6
    rates = first.report["hit_rate"]
    assert rates["candidate"] > 0.8 > 0.2 > rates["popular"]
    assert max(first.report["weights"], key=first.report["weights"].get) == "sequence"


def test_the_gate_stops_a_spoiled_candidate_and_no_other(first):
    facts, good, since = facts_of(EARLY + LATER), first.learned, seen_until(first.learned) + 1
    bad = {"auto": spoiled(good["auto"])}
    judgement = gate(facts, Settings(), bad, good, since)
    assert (judgement.queries, judgement.passed) == (600, False)
    assert judgement.hit_rate["candidate"] < 0.2 < 0.8 < judgement.hit_rate["live"]
    assert gate(facts, Settings(), good, bad, since).passed
    assert gate(facts, Settings(), good, good, since).passed


def test_a_spoiled_fit_is_not_promoted_and_a_first_one_keeps_the_defaults(first, monkeypatch):
    assert trained(EARLY + LATER, first.learned).promote
    monkeypatch.setattr(Auto, "fit", lambda self, source: spoiled(self.caught_up({}, source)))
    outcome = trained(EARLY + LATER, first.learned)
    assert not outcome.promote
    assert outcome.report["verdict"].startswith("Not promoted")
    outcome = trained(EARLY)
    assert outcome.promote
    assert "weights" not in outcome.learned["auto"]
    assert "default weights" in outcome.report["notes"][0]


def test_events_that_the_live_model_has_seen_are_not_scored(first):
    outcome = trained(EARLY + LATER[:12], first.learned)
    assert (outcome.promote, outcome.report["queries"]) == (True, 12)
    assert "too few events" in outcome.report["verdict"]


@pytest.mark.parametrize(
    "events",
    [
        [],
        walk("a", [0]),
        walk("a", range(2000)),
        walk("a", range(30), rating=1),
        [event for user in range(60) for event in walk(f"u{user}", range(user, user + 9), UNDATED, step=0)],
        [*walks(20), Merge("u1", "u2", time=1.1e9), Forget("u3", time=1.1e9)],
    ],
    ids=["empty", "one event", "one user", "only dislikes", "undated", "merged and forgotten"],
)
def test_odd_stores_end_safely(events):
    outcome = trained(events)
    assert outcome.promote
    assert "too few events" in outcome.report["verdict"]


def test_a_store_of_actions_leaves_rating_models_untrained():
    outcome = trained([Action(event.user, event.item, "view", time=event.time) for event in EARLY])
    assert outcome.report["hit_rate"]["candidate"] > 0.8
    assert "svdpp-w" in outcome.learned
    assert "svdpp" not in outcome.learned
    assert any(note.startswith("svdpp is left untrained") for note in outcome.report["notes"])
