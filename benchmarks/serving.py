"""Lists out: `auto` beside implicit's ALS behind the same web server, and every model on real data."""

import multiprocessing
import os
import time
from collections import deque
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from benchmarks.workload import Connection, family, milliseconds, report, timed
from rillrec.models.registry import MODELS
from tests.support.product import eventually, free_port

CLIENTS = 4
REQUESTS = 5000


def beside_als(product, workload):
    """Each server has the first core, which rillrec shares with its Redis and worker. Clients have the second."""
    paths = [f"/v1/recommendations?user={user}" for user in workload.active_users(2 * REQUESTS)]
    with _pinned(family(product.processes[0].pid)):
        ours = _load(product.port, paths)
    port = free_port()
    peer = multiprocessing.get_context("spawn").Process(target=_serve_als, args=(workload, port))
    peer.start()
    try:
        eventually(lambda: _listens(port), 900)
        with _pinned([peer.pid]):
            theirs = _load(port, paths)
    finally:
        peer.kill()
        peer.join()
    report("implicit ALS with fold-in, on one core", f"{theirs[0]:,.0f} requests/s, {theirs[1]}")
    report("auto, on one core", f"{ours[0]:,.0f} requests/s, {ours[1]}, {ours[0] / theirs[0]:.2f}x")


def filtered(product, workload):
    items = np.unique(workload.items).tolist()
    product.send([{"type": "item", "item": f"i{n}", "attributes": {"brand": n % 1000, "price": n % 97}} for n in items])
    product.settle(full=True)
    http, users = Connection(product.port), workload.active_users(1000)
    for user in users:  # so that every row below finds the same cache
        http.call(f"/v1/recommendations?user={user}")
    for options in ("", "&where=brand%3D7", "&where=price%3C50", "&cap=brand:1"):
        times = [timed(http.call, f"/v1/recommendations?user={user}{options}") for user in users]
        report(f"auto {options.replace('%3D', '=').replace('%3C', '<')[1:] or 'unfiltered'}", milliseconds(times))


def every_model(product, folder):
    product.must("import", folder)
    product.must("retrain")
    http = Connection(product.port)
    for model in MODELS:
        times = [timed(http.call, f"/v1/recommendations?user={user}&model={model}") for user in range(1, 611)]
        report(model, milliseconds(times))


def heavy_keys(product, workload):
    """A user with a million events, and an item with a million raters."""
    http, users = Connection(product.port), workload.active_users(60)

    def after_an_event(user, item):
        product.send([{"type": "action", "user": user, "item": item, "action": "view"}])
        return timed(http.call, f"/v1/recommendations?user={user}")

    report("a list after an event, before", milliseconds([after_an_event(user, "i0") for user in users]))
    view = {"type": "action", "action": "view"}
    product.send(
        [view | {"user": "bot", "item": f"i{n % 5000}", "time": 1e9 + n} for n in range(1_000_000)], wait=False
    )
    product.send([view | {"user": f"once{n}", "item": "i0", "time": 1e9 + n} for n in range(1_000_000)], wait=False)
    product.settle()
    http = Connection(product.port)  # the last one has idled out
    report("the same, with both", milliseconds([after_an_event(user, "i0") for user in users]))
    report("the heavy user's own", milliseconds([after_an_event("bot", "i0") for _ in range(30)]))


def _load(port, paths):
    """Requests a second with several clients, then the latency of one."""
    clients = deque(Connection(port) for _ in range(CLIENTS))
    times = [timed(clients[0].call, path) for path in paths[:REQUESTS]]
    began = time.perf_counter()
    for number, path in enumerate(paths[REQUESTS:]):
        if number >= CLIENTS:
            clients[0].answer()
        clients[0].ask(path)
        clients.rotate()
    for client in clients:
        client.answer()
    return REQUESTS / (time.perf_counter() - began), milliseconds(times)


@contextmanager
def _pinned(pids):
    cores = sorted(os.sched_getaffinity(0))

    def pin(server, client):
        for task in (task for pid in pids for task in Path(f"/proc/{pid}/task").iterdir()):
            with suppress(ProcessLookupError):
                os.sched_setaffinity(int(task.name), server)
        os.sched_setaffinity(0, client)

    pin(cores[:1], cores[-1:])
    try:
        yield
    finally:
        pin(cores, cores)


def _listens(port):
    with suppress(OSError):
        return Connection(port)


def _serve_als(workload, port):
    """With the histories in its own memory, and the same lean routing and encoding as rillrec."""
    import msgspec
    import uvicorn
    from fastapi import FastAPI, Response
    from implicit.cpu.als import AlternatingLeastSquares
    from scipy.sparse import csr_matrix

    matrix = csr_matrix((np.ones(workload.count, np.float32), (workload.users, workload.items)))
    model = AlternatingLeastSquares(64, 20, 2, iterations=3, num_threads=1, random_state=0)
    model.fit(matrix, show_progress=False)

    async def recommend(request):
        user = request.query_params["user"]
        items, scores = model.recommend(0, matrix[int(user[1:])], 10, recalculate_user=True)
        listed = [
            {"item": f"i{item}", "score": score} for item, score in zip(items.tolist(), scores.tolist(), strict=True)
        ]
        return Response(msgspec.json.encode({"user": user, "items": listed}), media_type="application/json")

    app = FastAPI()
    app.add_route("/v1/recommendations", recommend)
    uvicorn.run(app, port=port, log_level="warning", access_log=False, proxy_headers=False, server_header=False)
