"""The one place that opens connections."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from rillrec.errors import RillrecError
from rillrec.models.registry import get_model
from rillrec.models.text import check_language
from rillrec.recommend.filters import parse_cap, parse_clause
from rillrec.settings import Settings, load_settings
from rillrec.store.connection import Store, outages_explained
from rillrec.store.embedded import EmbeddedRedis
from rillrec.streams.service import Service
from rillrec.transport.base import Transport
from rillrec.transport.stream import StreamTransport


@contextmanager
def connected(
    settings: Settings | None = None, url: str | None = None, helps: bool = True, timeout: float = 60
) -> Iterator[Service]:
    """A child process is given its parent's Redis `url`. With `helps`, waiting needs no worker."""
    settings = settings or load_settings()
    _check(settings)
    with outages_explained(), ExitStack() as stack:
        store = stack.enter_context(closing(Store(url or stack.enter_context(redis_url(settings)), settings, timeout)))
        store.open()
        transport = stack.enter_context(closing(_transport(store)))
        yield stack.enter_context(closing(Service(store, transport, helps)))


@contextmanager
def redis_url(settings: Settings) -> Iterator[str]:
    if settings.redis is not None:
        yield settings.redis.get_secret_value()
    else:
        with EmbeddedRedis(settings.data_dir).attached() as url:
            yield url


def _transport(store: Store) -> Transport:
    if store.settings.kafka is None:
        return StreamTransport(store)
    from rillrec.transport.kafka import KafkaTransport

    return KafkaTransport(store)


def _check(settings: Settings) -> None:
    """A mistake in the settings stops a command at its start, not a worker hours later."""
    check_language(settings.language)
    for name in (*settings.models, settings.publish.model):
        get_model(name, settings)
    for clause in settings.publish.where:
        parse_clause(clause)
    for cap in settings.publish.cap:
        parse_cap(cap)
    if settings.source and settings.kafka is None:
        raise RillrecError("[[source]] reads a Kafka topic: set RILLREC_KAFKA")
