"""Retraining beside a live store."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from rillrec.errors import NotReady
from rillrec.offline.retrain import retrain
from rillrec.recommend.lists import recommend
from rillrec.recommend.requests import ListRequest
from rillrec.store.connection import Stale
from rillrec.store.versions import add_version, list_versions, load_arrays, roll_back
from tests.support.product import Product, eventually
from tests.support.services import apply, community, event, listed, opened, rating


def test_the_first_retrain_goes_live_publishes_every_list_and_can_be_undone(service):
    apply(service, community(), settle=False)
    with pytest.raises(NotReady, match="retrain"):
        listed(service, "u0", model="svdpp-w")
    service.settle()
    heard = service.transport.follow()
    next(heard)
    assert retrain(service).promoted
    published = {}
    while len(published) < 40:
        user, value = next(heard)
        if (message := json.loads(value))["model_version"] == 1:
            published[user] = message["items"]
    for user, items in published.items():
        answer = recommend(service.source, ListRequest(user=user))
        assert items == [{"item": entry.item, "score": entry.score} for entry in answer.items]
    assert roll_back(service.store) == 0
    assert recommend(service.source, ListRequest(user="u0")).model_version == 0
    with pytest.raises(NotReady, match="nothing to roll back"):
        roll_back(service.store)


def test_users_newer_than_the_model_are_folded_in(service):
    apply(service, community(users=200))
    retrain(service)
    apply(service, [rating("new", f"i{n}") for n in (1, 3, 5, 7)] + [rating("new", "newer item")], settle=False)
    assert all(int(item[1:]) % 2 for item in listed(service, "new", model="svdpp-w", n=5))


@pytest.mark.parametrize(
    "sent", [[], [event("action", n, user=f"u{n % 7}", item=f"i{n % 11}", action="view") for n in range(50)]]
)
def test_an_empty_store_and_one_with_only_actions(service, sent):
    apply(service, sent)
    assert retrain(service).promoted
    assert len(listed(service, "stranger")) == min(10, len(sent))


def test_two_at_once_take_turns(service, shared_redis):
    apply(service, community())

    def run(_):
        with opened(shared_redis, namespace=service.settings.namespace) as own:
            return retrain(own)

    with ThreadPoolExecutor(2) as pool:
        first, second = sorted(pool.map(run, range(2)), key=lambda entry: entry.version)
    assert (first.previous, second.previous) == (0, first.version)


def test_a_switch_from_a_version_that_is_no_longer_live_is_refused(service):
    add_version(service.store, {}, {}, live=0)
    with pytest.raises(Stale):
        add_version(service.store, {}, {}, live=0)
    assert service.store.counters().model == 1


def test_reads_during_switches_never_mix_two_versions(service, shared_redis):
    request, expected = ListRequest(user="u0", model="svdpp-w"), []
    for seed in (0, 1):
        apply(service, community(seed=seed))
        version = retrain(service)
        assert version.promoted
    arrays = [load_arrays(service.store, number) for number in (2, 1)]
    for learned in arrays:
        source = service.source
        source.adopt(learned, source.model_version)
        expected.append(recommend(source, request).items)
    assert expected[0] != expected[1]

    def switch():
        for live in range(2, 30):
            add_version(service.store, arrays[(live + 1) % 2], {}, live)

    with ThreadPoolExecutor(1) as pool, opened(shared_redis, namespace=service.settings.namespace) as reader:
        switching, versions = pool.submit(switch), set()
        while not switching.done():
            answer = recommend(reader.source, request)
            assert answer.items == expected[answer.model_version % 2]
            versions.add(answer.model_version)
        switching.result()
    assert len(versions) > 1
    assert len(list_versions(service.store)) == 30
    assert service.store.redis.hlen(service.store.keys.models) == 4


def test_a_retrain_killed_half_way_changes_nothing_and_the_schedule_goes_on(tmp_path):
    with Product(tmp_path) as product:
        up = product.up()
        product.send(community(users=300))
        killed = product.start("retrain")
        eventually(lambda: "Reading the facts" in product.log())
        product.stop(killed, 9)
        assert product.get("status")["model_version"] == 0
        product.stop(up)
        product.up(retrain_every=1)
        eventually(lambda: product.get("status")["model_version"] == 1)
        assert product.json("models")["live"] == 1
