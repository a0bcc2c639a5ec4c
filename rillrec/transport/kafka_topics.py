"""The topics of one namespace, and how rillrec creates them."""

import logging
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import Any

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import NoError, TopicAlreadyExistsError, for_code

from rillrec.errors import Unavailable
from rillrec.settings import Settings
from rillrec.transport.base import input_topics

log = logging.getLogger(__name__)

DAY_MS = 86_400_000
SET_ON_TOPIC = 1  # the source of a config entry, as opposed to a broker's default
# Retention and compaction spare the open segment, so it is closed daily: erased data must go in a known time.
KEPT_A_WEEK = {"cleanup.policy": "delete", "retention.ms": 7 * DAY_MS, "segment.ms": DAY_MS}
COMPACTED = {"cleanup.policy": "compact", "max.compaction.lag.ms": DAY_MS}


class Topics:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.inputs = input_topics(settings.namespace)
        self.lists = f"{settings.namespace}.recommendations"
        self.dead_letters = f"{settings.namespace}.dead-letters"
        self.own = [*self.inputs.values(), self.lists, self.dead_letters]
        self.sources = [source.topic for source in settings.source if source.topic not in self.own]
        self.read = [*self.inputs.values(), *self.sources]
        self.erasing = [self.inputs["user"], *(s.topic for s in settings.source if s.type in ("forget", "merge"))]

    async def create(self, names: Iterable[str], brokers: int, connection: dict[str, Any]) -> None:
        replicas = self._settings.kafka_replicas or min(3, brokers)
        async with _admin(connection) as admin:
            reply = await admin.create_topics([self._new_topic(name, replicas) for name in names])
        for name, code, *message in reply.topic_errors:
            if (error := for_code(code)) not in (NoError, TopicAlreadyExistsError):
                raise Unavailable(f"Kafka would not create {name}: {''.join(filter(None, message)) or error.message}")

    def _new_topic(self, name: str, replicas: int) -> NewTopic:
        config = (COMPACTED if name == self.lists else KEPT_A_WEEK) | {"message.timestamp.type": "CreateTime"}
        if name == self.inputs["user"]:
            config["retention.ms"] = 14 * DAY_MS  # a forget must outlast the events that it erases
        if name == self.lists:
            config["max.message.bytes"] = 4 << 20  # the longest list of the longest ids
        if replicas >= 3:
            config["min.insync.replicas"] = 2
        partitions = 1 if name == self.dead_letters else self._settings.kafka_partitions
        return NewTopic(name, partitions, replicas, topic_configs=config)


async def ensure_compacted(name: str, connection: dict[str, Any]) -> None:
    """A consumer that starts before rillrec makes the broker create the topic, with defaults that delete lists."""
    async with _admin(connection) as admin:
        [described] = await admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, name)])
        code, *_, entries = described.resources[0]
        chosen = {key: value for key, value, _, source, *_ in entries if source == SET_ON_TOPIC}
        if code == 0 and "cleanup.policy" not in chosen:
            [altered] = await admin.alter_configs([ConfigResource(ConfigResourceType.TOPIC, name, COMPACTED | chosen)])
            if code := altered.resources[0][0]:
                log.warning("Set cleanup.policy=compact on %s: rillrec got %s", name, for_code(code).message)


@asynccontextmanager
async def _admin(connection: dict[str, Any]) -> AsyncIterator[AIOKafkaAdminClient]:
    admin = AIOKafkaAdminClient(**connection)
    try:
        await admin.start()
        yield admin
    finally:
        await admin.close()
