"""One worker on a real Kafka: events applied beside a stock Faust agent and plain aiokafka, then its latencies.

python -m benchmarks.kafka [--events 1000000] [--seconds 20]
"""

import argparse
import asyncio
import json
import os
import signal
import tempfile
import time
from pathlib import Path

import faust
import numpy as np
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer

from rillrec.streams.processes import SPAWN
from tests.support.kafka import Broker
from tests.support.kafka_rig import Deployment
from tests.support.product import eventually
from tests.support.redis_server import RedisServer

USERS, ITEMS = 10_000, 5_000
FAUST_EVENTS = 100_000  # its rate is steady, and all of them would take minutes
EVENTS_A_SECOND = 100


def ratings(count: int, seed: int = 0) -> list[dict]:
    random = np.random.default_rng(seed)
    weights = 1 / np.arange(1, ITEMS + 1)
    items = random.choice(ITEMS, count, p=weights / weights.sum())
    columns = random.integers(USERS, size=count).tolist(), items.tolist(), random.integers(1, 6, count).tolist()
    return [
        {"user": f"u{user}", "item": f"i{item}", "rating": rating, "time": 1_700_000_000 + at}
        for at, (user, item, rating) in enumerate(zip(*columns, strict=True))
    ]


def clocks(*pids: int) -> np.ndarray:
    """Seconds by the wall, and of CPU in these processes. Linux only."""
    ticks = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13] for pid in pids)
    return np.array([time.perf_counter(), sum(int(n) for pair in ticks for n in pair) / os.sysconf("SC_CLK_TCK")])


async def plain_cost(address: str, topic: str, count: int) -> np.ndarray:
    async with AIOKafkaConsumer(topic, bootstrap_servers=address, auto_offset_reset="earliest") as consumer:
        began, seen = clocks(os.getpid()), 0
        while seen < count:
            seen += sum(map(len, (await consumer.getmany(timeout_ms=1000)).values()))
        return (clocks(os.getpid()) - began) / count


def stock_faust(address: str, topic: str, count: int, folder: str, costs) -> None:
    """Timed from its first event, on raw bytes."""

    async def consume(stream) -> None:
        async for seen, _ in stream.enumerate():
            if seen == 0:
                began = clocks(os.getpid())
            elif seen == count - 1:
                costs.put((clocks(os.getpid()) - began) / count)

    async def run() -> None:
        options = {"topic_allow_declare": False, "topic_disable_leader": True, "web_enabled": False}
        app = faust.App("stock", broker=f"kafka://{address}", datadir=folder, **options)
        app.agent(app.topic(topic, key_serializer="raw", value_serializer="raw"))(consume)
        await app.start()
        await asyncio.Event().wait()

    asyncio.run(run())


def faust_cost(shop: Deployment, count: int) -> np.ndarray:
    costs = SPAWN.Queue()
    child = SPAWN.Process(
        target=stock_faust, args=(shop.broker.address, shop.topic("ratings"), count, shop.home, costs)
    )
    child.start()
    try:
        return costs.get(timeout=600)
    finally:
        child.kill()


def worker_cost(shop: Deployment, count: int) -> np.ndarray:
    """The worker was held while the topic filled. Timed from when it is let go, rejoining its group included."""
    [worker] = shop.workers
    began = clocks(worker.pid, shop.server.process.pid)
    worker.send_signal(signal.SIGCONT)
    eventually(lambda: shop.store.counters().applied >= count, 600)
    return (clocks(worker.pid, shop.server.process.pid) - began) / count


async def publishing_delays(shop: Deployment, lists: dict, seconds: float) -> list[float]:
    """Each event is a different user's purchase of their top item, until a list without it is read from the topic."""
    tops = {user: items[0] for user, items in list(lists.items())[: int(seconds * EVENTS_A_SECOND)]}
    sent, delays, servers = {}, [], {"bootstrap_servers": shop.broker.address}
    async with (
        AIOKafkaConsumer(shop.topic("recommendations"), **servers, isolation_level="read_committed") as consumer,
        AIOKafkaProducer(**servers, enable_idempotence=True) as producer,
    ):

        async def read() -> None:
            while len(delays) < len(tops):
                value = json.loads((await consumer.getone()).value)
                if (user := value["user"]) in sent and all(entry["item"] != tops[user] for entry in value["items"]):
                    delays.append(time.perf_counter() - sent.pop(user))

        await consumer.seek_to_end()
        reading, began = asyncio.create_task(read()), time.perf_counter()
        for number, (user, item) in enumerate(tops.items()):
            await asyncio.sleep(began + number / EVENTS_A_SECOND - time.perf_counter())
            event = {"type": "action", "user": user, "item": item, "action": "purchase"}
            sent[user] = time.perf_counter()
            await producer.send(shop.topic("ratings"), json.dumps(event).encode(), user.encode())
        await asyncio.wait_for(reading, 120)
    return delays


def round_trips(shop: Deployment, wait: bool) -> list[float]:
    times = []
    for event in ratings(200, seed=1 + wait):
        began = time.perf_counter()
        shop.send([event | {"type": "rating", "time": None}], wait)
        times.append(time.perf_counter() - began)
    return times


def idle_share(pid: int, seconds: float = 10) -> float:
    """Of one core, for a process and its children."""
    children = (child for file in Path(f"/proc/{pid}/task").glob("*/children") for child in file.read_text().split())
    family = [pid, *map(int, children)]
    before = clocks(*family)
    time.sleep(seconds)
    wall, used = clocks(*family) - before
    return used / wall


def show_delays(what: str, seconds: list[float]) -> None:
    median, high = np.percentile(seconds, [50, 99]) * 1000
    print(f"{what:44}{median:10.1f} ms at p50, {high:.1f} ms at p99", flush=True)


def measure(shop: Deployment, events: int, seconds: float) -> None:
    shop.add_worker()
    shop.up("serve")
    shop.await_workers()
    shop.settle(full=True)
    time.sleep(2)
    print(f"{'an idle worker':44}{idle_share(shop.workers[0].pid):10.1%} of a core", flush=True)

    shop.workers[0].send_signal(signal.SIGSTOP)
    shop.kafka.produce((shop.topic("ratings"), event["user"].encode(), event) for event in ratings(events))
    costs = {
        "plain aiokafka, reading only": asyncio.run(plain_cost(shop.broker.address, shop.topic("ratings"), events)),
        "a stock Faust agent that does nothing": (stock := faust_cost(shop, min(events, FAUST_EVENTS))),
        "rillrec worker and Redis, applied": worker_cost(shop, events),
    }
    for name, cost in costs.items():
        (wall, used), (faster, leaner) = cost, stock / cost
        line = f"{1 / wall:10,.0f} events a second ({faster:.1f}x), {used * 1e6:.1f} µs of CPU each ({leaner:.1f}x)"
        print(f"{name:44}{line}", flush=True)

    shop.settle(full=True)
    delays = asyncio.run(publishing_delays(shop, shop.last_lists(), seconds))
    show_delays(f"a list published, at {EVENTS_A_SECOND} events a second", delays)
    show_delays("POST /v1/events", round_trips(shop, wait=False))
    show_delays("POST /v1/events?wait=true", round_trips(shop, wait=True))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--seconds", type=float, default=20, help="of events at a steady rate")
    with (
        tempfile.TemporaryDirectory() as folder,
        Broker(Path(folder, "kafka"), jvm=["-Xmx1g"]) as broker,
        RedisServer(Path(folder, "redis")) as redis,
        Deployment(folder, broker, redis, kafka_session_seconds=10) as deployment,
    ):
        measure(deployment, **vars(parser.parse_args()))
