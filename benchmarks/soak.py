"""Events through random faults, on a real Kafka and Redis, against a fault-free run.

python -m benchmarks.soak [--events 1000000] [--faults 52] [--seed 0]
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from tests.support.kafka import Broker
from tests.support.kafka_faults import FAULTS, redis_emptied, redis_loses_its_tail, redis_restarted
from tests.support.kafka_rig import Rig, Verdict
from tests.support.redis_server import RedisServer

# These make rillrec publish every list again, or read every event again, which would repair what went wrong before.
HIDING_EARLIER_HARM = (redis_restarted, redis_loses_its_tail, redis_emptied)


def judge(rig: Rig) -> Verdict:
    if (verdict := rig.verdict()) != Verdict():
        print(verdict, rig.evidence, flush=True)
    return verdict


def soak(home: Path, events: int, faults: int, seed: int) -> Verdict:
    share = events // faults
    with (
        Broker(home / "kafka") as broker,
        RedisServer(home / "redis") as redis,
        RedisServer(home / "spare") as spare,
        Rig(home, broker, redis, spare, seed, burst=max(10, share // 40), items=3000, events_per_user=100) as rig,
    ):
        rig.add_worker()
        rig.add_worker()
        rig.up("serve")
        rig.await_workers()
        # Every kind comes up about as often. Most strike while rillrec is still recovering from the one before.
        order = (FAULTS * faults)[:faults] if faults > len(FAULTS) else rig.random.sample(FAULTS, faults)
        rig.random.shuffle(order)
        began, verdicts = time.monotonic(), []
        for number, fault in enumerate(order, 1):
            if fault in HIDING_EARLIER_HARM:
                verdicts.append(judge(rig))
            with rig.traffic(at_least=events * number // faults - len(rig.sent), pause=0.5):
                fault(rig)
            progress = f"{time.monotonic() - began:5.0f} s {len(rig.sent):>9,} events"
            print(f"{progress}  {number:3} {fault.__name__}", flush=True)
        verdicts.append(judge(rig))
        verdict = Verdict(*map(sum, zip(*verdicts, strict=True)))
        print(
            f"{len(rig.sent):,} events, {faults} faults, {len(rig.last_lists()):,} lists, {len(verdicts)} comparisons"
        )
        for name, count in verdict._asdict().items():
            print(f"{name.replace('_', ' '):18}{count:>8,}")
        if "Traceback" in rig.log():
            print(rig.log())
    return verdict


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--faults", type=int, default=4 * len(FAULTS))
    parser.add_argument("--seed", type=int, default=0)
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(soak(Path(folder), **vars(parser.parse_args())) != Verdict())
