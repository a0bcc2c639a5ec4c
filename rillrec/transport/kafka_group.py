"""A worker's place in the consumer group, which only shares out the partitions."""

import asyncio
import re
import time
from collections.abc import Iterable
from typing import Any

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition
from aiokafka.consumer.fetcher import PartitionRecords
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord

from rillrec.settings import Settings
from rillrec.transport.kafka_cluster import Cluster
from rillrec.transport.kafka_metadata import Topic

FETCH_WAIT_MS = 200  # a partition that is left out of a fetch waits this long at most for the next
STUCK_SECONDS = 20  # beyond the two sessions that a rebalance may take


def _contains_abort_marker(_: PartitionRecords, batch: Any) -> bool:
    """Compaction can leave a marker's batch empty. Kafka's own client reads on; aiokafka 0.14 fails there for ever."""
    marker = next(batch, None)
    return marker is not None and ControlRecord.parse(marker.key) == ABORT_MARKER


PartitionRecords._contains_abort_marker = _contains_abort_marker


class Member(ConsumerRebalanceListener):
    """One consumer, for one layout of the topics. Once it has left, another takes its place."""

    def __init__(self, cluster: Cluster, settings: Settings) -> None:
        self._cluster, self._session = cluster, settings.kafka_session_seconds
        self.topics = self._topics_to_read()
        self.joined = asyncio.Event()
        self.positioned = self.left = False
        self.polled_at = time.monotonic()
        self.consumer = AIOKafkaConsumer(
            **cluster.connection,
            group_id=settings.namespace,
            enable_auto_commit=False,
            auto_offset_reset="none",
            isolation_level="read_committed",
            session_timeout_ms=int(self._session * 1000),
            heartbeat_interval_ms=int(min(1, self._session / 5) * 1000),
            request_timeout_ms=int((self._session + 5) * 1000),  # a join waits up to a session for the others
            max_poll_interval_ms=2**31 - 1,
            metadata_max_age_ms=30_000,  # in case it asked a broker that had not yet heard of new partitions
            fetch_max_wait_ms=FETCH_WAIT_MS,
            fetch_max_bytes=8 << 20,
            max_partition_fetch_bytes=2 << 20,
        )

    async def join(self) -> None:
        try:
            await self.consumer.start()
        except BaseException:
            self.leave()
            raise
        self.consumer.subscribe(pattern=exactly(self.topics), listener=self)
        self._watching = asyncio.create_task(self._leave_when_useless())

    def leave(self) -> None:
        if not self.left:
            self.left = True
            self._cluster.retire(self.consumer.stop())

    def is_current(self) -> bool:
        return not self.left and _shape(self._topics_to_read()) == _shape(self.topics)

    def name_of(self, partition: TopicPartition) -> str:
        return self.topics[partition.topic].partition_name(partition.partition)

    def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        self.positioned = False
        self.joined.clear()

    def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        self.positioned = False
        self.joined.set()

    def _topics_to_read(self) -> dict[str, Topic]:
        return {name: topic for name, topic in self._cluster.topics.items() if name in self._cluster.names.read}

    async def _leave_when_useless(self) -> None:
        """Heartbeats go on while nobody polls, and after aiokafka's fetcher has died. Neither may hold partitions."""
        consumer, fetched_at = self.consumer, time.time()
        while not self.left:
            fetches = [consumer.last_poll_timestamp(part) or 0 for part in consumer.assignment() - consumer.paused()]
            excused = self._cluster.outage or (self.joined.is_set() and not fetches)
            fetched_at = time.time() if excused else max([fetched_at, *(stamp / 1000 for stamp in fetches)])
            stuck = time.time() - fetched_at > 2 * self._session + STUCK_SECONDS
            if stuck or time.monotonic() - self.polled_at > max(self._session, 3):
                self.leave()
            await asyncio.sleep(1)


def exactly(topics: Iterable[str]) -> str:
    """A pattern to subscribe to. Given names instead, aiokafka asks the broker to create a topic that is deleted."""
    return f"({'|'.join(map(re.escape, topics))})$"


def _shape(topics: dict[str, Topic]) -> dict[str, int]:
    return {topic.id: len(topic.leaders) for topic in topics.values()}
