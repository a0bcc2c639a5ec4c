"""The calls that take events and wait for them."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

from fastapi import Request, Response
from msgspec import Meta, Struct
from starlette.concurrency import run_in_threadpool

from rillrec.decoding import decode_body
from rillrec.errors import Backlogged, TooLarge
from rillrec.events import MAX_BODY_BYTES, Event
from rillrec.streams.service import Service
from rillrec.transport.base import Positions
from rillrec.web.routing import Routes, json_response

MOST_BYTES_IN_HAND = 8 * MAX_BODY_BYTES  # over all requests being read

_WAITERS = ThreadPoolExecutor(32)


class EventsQuery(Struct):
    wait: Annotated[bool, Meta(description="Answer only once the next read reflects these events.")] = False


class Rejected(Struct):
    index: int
    reason: str


class Receipt(Struct, omit_defaults=True):
    accepted: int
    rejected: list[Rejected]
    detail: str | None = None


class SettleQuery(Struct):
    full: Annotated[bool, Meta(description="Compute every view and list again.")] = False


class Settled(Struct):
    settled: bool = True


def add_writing(routes: Routes, service: Service) -> None:
    in_hand = 0

    def accept(body: bytes) -> tuple[Receipt, Positions]:
        arrival = time.time()
        events, rejections = decode_body(body, service.rules(), arrival)
        last_stamp = arrival + (len(events) + len(rejections)) * 1e-6  # so that no undated event is ahead of it
        positions = service.send(events, last_stamp) if events else {}
        return Receipt(len(events), [Rejected(*rejection) for rejection in rejections]), positions

    @routes.post("/v1/events", body=Event | list[Event])
    async def events(query: EventsQuery, request: Request) -> Receipt | Response:
        """Takes an event, or an array or NDJSON of up to 10,000, and answers once they are durable."""
        nonlocal in_hand
        too_large = TooLarge(f"a body has at most {MAX_BODY_BYTES:,} bytes")
        if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
            raise too_large
        chunks, size = [], 0
        try:
            async for chunk in request.stream():
                chunks.append(chunk)
                size, in_hand = size + len(chunk), in_hand + len(chunk)
                if size > MAX_BODY_BYTES:
                    raise too_large
                if in_hand > MOST_BYTES_IN_HAND:
                    raise Backlogged("too many large requests at once: send this again shortly")
            receipt, positions = await run_in_threadpool(accept, b"".join(chunks))
        finally:
            in_hand -= size
            chunks.clear()
        if not receipt.accepted:
            receipt.detail = receipt.rejected[0].reason if receipt.rejected else "the body holds no events"
            return json_response(receipt, 422)
        if query.wait:
            # Waiting has threads of its own, so that it cannot use up those that accept events.
            await asyncio.get_running_loop().run_in_executor(_WAITERS, service.await_applied, positions)
        return receipt

    @routes.post("/v1/settle")
    async def settle(query: SettleQuery) -> Settled:
        """Answers once every event accepted before it is in the views and lists."""
        await asyncio.get_running_loop().run_in_executor(_WAITERS, service.settle, query.full)
        return Settled()
