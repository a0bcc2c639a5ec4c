"""Moving queued lists to the recommendations topic, and erased data out of the embedded server's files."""

from rillrec.store.connection import Store
from rillrec.store.leases import Hold, Lease, renewing
from rillrec.store.messages import Marks
from rillrec.store.rounds import await_queued, mark_published, queued_messages
from rillrec.transport.base import Transport


class Publisher:
    """For one thread. One process publishes at a time, in the order that lists were queued."""

    def __init__(self, store: Store, transport: Transport) -> None:
        self._store, self._transport, self._lease = store, transport, Lease(store, "publish")
        self._fenced = False
        self._world = b""

    def step(self, seconds: float = 0) -> bool:
        """Publishes what is waiting or comes within this time. False if there was nothing, or it is another's turn."""
        if (world := self._store.world()) != self._world:
            self._fenced = False
            self._world = world = self._store.open()
            if self._store.settings.kafka:
                # Redis may have lost lists that the topic has, so what it stores is no longer what was published.
                self._store.mark(Marks(everything=True, republish=True), "published_from", world)

        # 1. Take the lease, and fence whoever had it.
        if not await_queued(self._store, seconds) or (hold := self._lease.hold()) == Hold.BUSY:
            return False
        fenced, self._fenced = self._fenced and hold == Hold.KEPT, False
        with renewing(self._lease.hold):
            if not fenced:
                self._transport.fence()
            # 2. Read only now: what was read before the fence may since have been overtaken.
            messages, number = queued_messages(self._store)
            # 3. Publish, and only then take them off the queue.
            if messages:
                self._transport.publish(messages)
                mark_published(self._store, world, number)
        self._fenced = True
        return True

    def close(self) -> None:
        if self._fenced:
            self._lease.release()


def scrub(store: Store) -> bool:
    """Once a round that erased someone is done and its null is published, rewrites the embedded server's files."""
    counters, lease = store.counters(), Lease(store, "scrub")
    if not counters.scrubbed < counters.erased <= counters.done or counters.published < counters.queued_by_erasure:
        return False
    if not lease.hold():
        return False
    try:
        with renewing(lease.hold):
            world = store.world()
            if store.settings.redis is None:
                store.scrub_files()
            store.run("advance", world, "scrubbed", counters.erased)
    finally:
        lease.release()
    return True
