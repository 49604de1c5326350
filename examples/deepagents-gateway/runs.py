"""A run's life: its status, its events and its questions. Nothing here knows of agents or HTTP."""

import asyncio
import itertools
import logging
import uuid
from collections import deque
from collections.abc import AsyncIterator, Coroutine
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

Json = dict[str, Any]

# Names this process's memory, so that a client can tell when it has been lost.
EPOCH = uuid.uuid4().hex
BUFFERED_EVENTS = 5000
HEARTBEAT_SECONDS = 15


@dataclass(frozen=True)
class Decision:
    approved: bool
    reason: str | None
    # After a denial: refuse only this action, and let the agent go on.
    go_on: bool


class Run:
    def __init__(self) -> None:
        self.id = f"run-{uuid.uuid4()}"
        self.questions: dict[str, asyncio.Future[Decision]] = {}
        self._end: Json | None = None
        self._events: deque[Json] = deque(maxlen=BUFFERED_EVENTS)
        self._emitted = 0
        self._news = asyncio.Event()
        self._tasks: list[asyncio.Task[None]] = []

    @property
    def status(self) -> str:
        if self._end:
            return str(self._end["status"])
        return "waiting_approval" if self.questions else "running"

    def report(self) -> Json:
        return {"runId": self.id, "status": self.status, "result": None, "error": None} | (self._end or {})

    def start(self, work: Coroutine[None, None, Json]) -> asyncio.Task[None]:
        """Runs `work`, which gives the result. The returned task is done when the run has ended."""
        self.emit("run_started")
        self._tasks = [asyncio.create_task(self._beat()), asyncio.create_task(self._work(work))]
        return self._tasks[-1]

    def emit(self, kind: str, **fields: object) -> None:
        if self._end:
            return
        ts = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        self._events.append({"type": kind, "runId": self.id, "ts": ts, "sequence": self._emitted, **fields})
        self._emitted += 1
        self._news.set()
        self._news = asyncio.Event()

    def ask(self, kind: str, summary: str, **details: object) -> asyncio.Future[Decision]:
        approval_id = f"approval-{uuid.uuid4()}"
        self.questions[approval_id] = asyncio.get_running_loop().create_future()
        proposal = {"summary": summary, "mutations": [{"kind": kind, "summary": summary}], **details}
        self.emit("approval_required", approvalId=approval_id, reason=summary, proposal=proposal)
        return self.questions[approval_id]

    def decide(self, approval_id: str, decision: Decision) -> None:
        if decision.approved or decision.go_on:
            self.questions.pop(approval_id).set_result(decision)
        else:
            self.cancel()

    def cancel(self) -> None:
        self._finish("cancelled")

    async def frames(self, after: int, epoch: str) -> AsyncIterator[Json]:
        """The events after the sequence `after`, past and then present, up to the final one."""
        yield {"type": "stream_epoch", "runId": self.id, "epoch": EPOCH}
        if epoch != EPOCH:
            yield self._degraded("the gateway has restarted")
            after = -1
        while True:
            news, has_ended = self._news, self._end is not None
            skipped = after + 1 - (self._emitted - len(self._events))
            unread = list(itertools.islice(self._events, max(skipped, 0), None)) if after < self._emitted else []
            if skipped < 0:
                yield self._degraded(f"{-skipped} events have left the buffer")
            for event in unread:
                yield event
                after = event["sequence"]
            if has_ended:
                return
            await news.wait()

    def _degraded(self, reason: str) -> Json:
        return {"type": "degraded", "runId": self.id, "reason": reason}

    async def _work(self, work: Coroutine[None, None, Json]) -> None:
        try:
            self._finish("completed", result=await work)
        except Exception as error:
            logging.warning("%s failed", self.id, exc_info=error)
            self._finish("failed", error=str(error) or type(error).__name__)

    async def _beat(self) -> None:
        while True:
            await asyncio.sleep(HEARTBEAT_SECONDS)
            if self.status == "running":
                self.emit("heartbeat")

    def _finish(self, status: str, *, result: Json | None = None, error: str | None = None) -> None:
        self.emit(f"run_{status}", **({"error": error} if error else {}))
        self._end = self._end or {"status": status, "result": result, "error": error}
        self.questions.clear()
        for task in self._tasks:
            task.cancel()
