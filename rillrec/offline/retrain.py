"""One retrain: read the facts while the stream goes on, train, gate, switch and publish."""

import time
from collections.abc import Callable

from rillrec.errors import RillrecError
from rillrec.models.memory import Facts
from rillrec.offline.train import train
from rillrec.store.connection import Stale
from rillrec.store.leases import RETRAIN_LEASE, Hold, Lease, renewing
from rillrec.store.messages import Marks
from rillrec.store.versions import Version, add_version
from rillrec.streams.service import Service


def retrain(service: Service, progress: Callable[[str], None] = lambda _: None) -> Version:
    """Two at once take turns. Until the switch nothing is written, and after it any worker finishes the job."""
    store, lease = service.store, Lease(service.store, RETRAIN_LEASE)
    while not lease.hold():
        progress("Waiting for another retrain")
        time.sleep(0.2)
    try:
        with renewing(lease.hold):
            progress("Reading the facts")
            service.catch_up()
            applied, source = store.counters().applied, service.source
            world, live = source.world, source.model_version
            outcome = train(Facts.of_source(source), service.settings, source.learned, progress)
            if lease.hold() != Hold.KEPT or store.world() != world:
                raise Stale("Redis restarted, or another retrain took over")
            version = add_version(store, outcome.learned if outcome.promote else None, outcome.report, live)
            if not outcome.promote:
                store.mark(Marks(everything=True, republish=True))
            store.note(trained_on=applied, retrain_error="")
    except Stale as error:
        raise RillrecError(f"the retrain was set aside, and nothing changed: {error}") from None
    finally:
        lease.release()
    progress("Publishing every list")
    service.await_views()
    return version
