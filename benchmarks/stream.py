"""Events in: rates beside River, memory, and how soon lists show an event."""

import json
import multiprocessing
import time
from contextlib import contextmanager

import msgspec
from river import reco

from benchmarks.workload import Connection, Workload, milliseconds, report, run_measured


def river_rate(workload):
    """On the first million events at most: its rate does not depend on how many came before."""
    model, rows = reco.BiasedMF(seed=0), list(workload.rows(0, 1_000_000))
    began = time.perf_counter()
    for user, item, rating, _ in rows:
        model.learn_one(user, item, rating)
    return len(rows) / (time.perf_counter() - began)


def ingest(product, workload):
    bodies, river, http = workload.bodies(), river_rate(workload), Connection(product.port)
    began = time.perf_counter()
    for body in bodies:
        http.call(f"/v1/events?wait={str(body is bodies[-1]).lower()}", body)
    applied = workload.count / (time.perf_counter() - began)
    http.call("/v1/settle", b"")
    settled = workload.count / (time.perf_counter() - began)
    report("River's BiasedMF, in process", f"{river:,.0f} events/s")
    report("applied, over HTTP", f"{applied:,.0f} events/s, {applied / river:.2f}x River")
    report("settled into every view and list", f"{settled:,.0f} events/s, {settled / river:.2f}x River")
    report("Redis memory", f"{product.redis().info('memory')['used_memory'] / workload.count:.0f} bytes an event")
    seconds, megabytes = run_measured(product, "retrain")
    report("retrain, with every list published", f"{seconds:.1f} s, {megabytes:,.0f} MB")


def freshness(product, workload):
    http, users = Connection(product.port), workload.active_users(600)
    report("freshness, idle", milliseconds([_until_shown(http, user) for user in users[:200]]))
    with _traffic(product.port, workload.shape, 10_000):
        report("freshness, under 10,000 events/s", milliseconds([_until_shown(http, user) for user in users[200:]]))
    product.settle()
    retrain, delays = product.start("retrain"), []
    while retrain.poll() is None:
        delays.append(_until_shown(http, users[len(delays) % len(users)]))
        time.sleep(0.05)
    report("freshness, during a retrain", milliseconds(delays))
    product.settle()
    with _traffic(product.port, workload.shape, 100), product.redis().pubsub(ignore_subscribe_messages=True) as lists:
        lists.subscribe("rillrec:recommendations")
        report("published list, at 100 events/s", milliseconds([_until_published(http, lists, u) for u in users[:100]]))
    product.settle()


def _rate_top_item(http, user):
    item = json.loads(http.call(f"/v1/recommendations?user={user}"))["items"][0]["item"]
    began = time.perf_counter()
    http.call("/v1/events", json.dumps({"type": "rating", "user": user, "item": item, "rating": 5}).encode())
    return f'"{item}"'.encode(), began


def _until_shown(http, user):
    item, began = _rate_top_item(http, user)
    while item in http.call(f"/v1/recommendations?user={user}"):
        time.sleep(0.001)
    return time.perf_counter() - began


def _until_published(http, lists, user):
    while lists.get_message():
        pass
    item, began = _rate_top_item(http, user)
    for heard in lists.listen():
        if item not in dict(msgspec.msgpack.decode(heard["data"])).get(user, item):
            break
    return time.perf_counter() - began


@contextmanager
def _traffic(port, shape, rate):
    sender = multiprocessing.get_context("spawn").Process(target=_send_steadily, args=(port, shape, rate))
    sender.start()
    time.sleep(3)
    try:
        yield
        if not sender.is_alive():
            raise RuntimeError("the background traffic ended early")
    finally:
        sender.kill()
        sender.join()


def _send_steadily(port, shape, rate):
    """A hundred requests a second."""
    workload, http, size = Workload(1_000_000, shape, seed=2), Connection(port), rate // 100
    began = time.perf_counter()
    for first in range(0, min(workload.count, 300 * rate), size):
        rows = workload.rows(first, first + size)
        events = [{"type": "rating", "user": user, "item": item, "rating": value} for user, item, value, _ in rows]
        time.sleep(max(0, began + first / rate - time.perf_counter()))
        http.call("/v1/events", msgspec.json.encode(events))
