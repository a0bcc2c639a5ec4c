"""One worker on a real Kafka: events applied beside a stock Faust agent and plain aiokafka, then its latencies.

python -m benchmarks.kafka [--events 1000000] [--seconds 20]
"""

import argparse
import asyncio
import json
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


async def plain_rate(address: str, topic: str, count: int) -> float:
    async with AIOKafkaConsumer(topic, bootstrap_servers=address, auto_offset_reset="earliest") as consumer:
        began, seen = time.perf_counter(), 0
        while seen < count:
            seen += sum(map(len, (await consumer.getmany(timeout_ms=1000)).values()))
        return count / (time.perf_counter() - began)


def stock_faust(address: str, topic: str, count: int, folder: str, rates) -> None:
    """Timed from its first event, on raw bytes."""

    async def consume(stream) -> None:
        async for seen, _ in stream.enumerate():
            if seen == 0:
                began = time.perf_counter()
            elif seen == count - 1:
                rates.put(count / (time.perf_counter() - began))

    async def run() -> None:
        options = {"topic_allow_declare": False, "topic_disable_leader": True, "web_enabled": False}
        app = faust.App("stock", broker=f"kafka://{address}", datadir=folder, **options)
        app.agent(app.topic(topic, key_serializer="raw", value_serializer="raw"))(consume)
        await app.start()
        await asyncio.Event().wait()

    asyncio.run(run())


def faust_rate(shop: Deployment, count: int) -> float:
    rates = SPAWN.Queue()
    child = SPAWN.Process(
        target=stock_faust, args=(shop.broker.address, shop.topic("ratings"), count, shop.home, rates)
    )
    child.start()
    try:
        return rates.get(timeout=600)
    finally:
        child.kill()


def worker_rate(shop: Deployment, count: int) -> float:
    """The worker is ready, and held while the topic fills. Timed from when it is let go."""
    [worker] = shop.workers
    began = time.perf_counter()
    worker.send_signal(signal.SIGCONT)
    eventually(lambda: shop.store.counters().applied >= count, 600)
    return count / (time.perf_counter() - began)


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
    """Of one core, for a process and its children. Linux only."""
    tasks = Path(f"/proc/{pid}/task")
    family = [pid, *(child for file in tasks.glob("*/children") for child in file.read_text().split())]

    def used() -> float:
        files = (file for member in family for file in Path(f"/proc/{member}/task").glob("*/schedstat"))
        return sum(int(file.read_text().split()[0]) for file in files) / 1e9

    before = used()
    time.sleep(seconds)
    return (used() - before) / seconds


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
    rates = {
        "plain aiokafka, reading only": asyncio.run(plain_rate(shop.broker.address, shop.topic("ratings"), events)),
        "a stock Faust agent that does nothing": (stock := faust_rate(shop, min(events, FAUST_EVENTS))),
        "rillrec worker, applied in Redis": worker_rate(shop, events),
    }
    for name, rate in rates.items():
        print(f"{name:44}{rate:10,.0f} events a second, {rate / stock:.1f} times Faust", flush=True)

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
