"""Child processes that end when their parent does, however it ends."""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from multiprocessing.process import BaseProcess

from rillrec.streams.service import Service

Connect = Callable[[], AbstractContextManager[Service]]  # can be pickled, so that a child opens connections of its own

SPAWN = multiprocessing.get_context("spawn")
BACKGROUND_NICENESS = 10  # requests and facts come first


def start_logging() -> None:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("rillrec").setLevel(logging.INFO)


def become_child(niceness: int = 0) -> None:
    """Ctrl-C reaches the whole process group; the parent decides in what order things stop."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.nice(niceness)
    start_logging()

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()


def start_child(work: Callable[[], object], niceness: int = 0) -> BaseProcess:
    child = SPAWN.Process(target=_run, args=(work, niceness))
    child.start()
    return child


def stop_child(child: BaseProcess, seconds: float = 10) -> None:
    child.terminate()
    child.join(seconds)
    child.kill()  # safe: whatever it was doing is leased, and will be done again
    child.join()


def _run(work: Callable[[], object], niceness: int) -> None:
    become_child(niceness)
    work()
