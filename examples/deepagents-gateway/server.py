"""The gateway protocol's routes."""

import asyncio
import hmac
import json
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from agent import work
from protocol import CAPABILITIES, Approval, Body, RunRequest
from runs import EPOCH, Decision, Run

B = TypeVar("B", bound=Body)

BODY_BYTES = 8 << 20
RUNS_UNDER_WAY = 256
RETENTION_SECONDS = 600


class Gateway:
    def __init__(self, token: str, workspaces: Mapping[str | None, Path]):
        self._authorization = f"Bearer {token}".encode()
        self._workspaces = workspaces
        self._runs: dict[str, Run] = {}
        self._under_way = 0

    def app(self) -> ASGIApp:
        routes = [
            Route("/health", self.health),
            Route("/capabilities", self.capabilities),
            Route("/runs", self.start, methods=["POST"]),
            Route("/runs/{id}", self.report),
            Route("/runs/{id}/approve", self.approve, methods=["POST"]),
            Route("/runs/{id}/cancel", self.cancel, methods=["POST"]),
            Route("/runs/{id}/events", self.events),
        ]
        routed = Starlette(routes=routes, exception_handlers={HTTPException: refusal})

        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            given = dict(scope.get("headers", [])).get(b"authorization", b"")
            if scope["type"] == "lifespan" or hmac.compare_digest(given, self._authorization):
                await routed(scope, receive, send)
            else:
                await reply({"error": "wrong or missing token"}, 401)(scope, receive, send)

        return guarded

    async def health(self, _: Request) -> Response:
        return reply({"ok": True, "version": version("deepagents")})

    async def capabilities(self, _: Request) -> Response:
        return reply([{"name": name, **capability} for name, capability in CAPABILITIES.items()])

    async def start(self, http: Request) -> Response:
        request = await read(http, RunRequest)
        if not request.is_served():
            error = f"{request.capability!r} with the operation {request.operation!r} is not served"
            return reply({"error": error, "served": list(CAPABILITIES)}, 400)
        name = request.workspace.name if request.workspace else None
        if name not in self._workspaces:
            raise HTTPException(400, f"there is no workspace {name!r}; start the gateway with --workspace")
        if self._under_way >= RUNS_UNDER_WAY:
            raise HTTPException(429, f"{RUNS_UNDER_WAY} runs are under way; try again later")

        run = Run()
        self._runs[run.id] = run
        self._under_way += 1
        run.start(work(run, request, self._workspaces[name])).add_done_callback(lambda _: self._retire(run))
        return reply({"runId": run.id, "status": "running"})

    async def report(self, http: Request) -> Response:
        return reply(self._find(http).report())

    async def approve(self, http: Request) -> Response:
        run, approval = self._find(http), await read(http, Approval)
        meant = [each for each in run.questions if approval.approval_id in (each, None)]
        if not meant:
            raise HTTPException(409, "the run has no such open request")
        if len(meant) > 1:
            raise HTTPException(409, 'the run has several open requests; name one with "approvalId"')
        run.decide(meant[0], Decision(approval.approved, approval.reason, approval.go_on))
        return reply({"ok": True})

    async def cancel(self, http: Request) -> Response:
        self._find(http).cancel()
        return reply({"ok": True})

    async def events(self, http: Request) -> Response:
        run = self._find(http)
        try:
            after = max(int(http.query_params.get("after", -1)), -1)
        except ValueError:
            raise HTTPException(400, '"after" must be a sequence number') from None
        frames = run.frames(after, http.query_params.get("epoch", EPOCH))
        lines = (f"data: {json.dumps(frame)}\n\n" async for frame in frames)
        return StreamingResponse(lines, media_type="text/event-stream", headers={"Cache-Control": "no-cache"})

    def _find(self, http: Request) -> Run:
        if run := self._runs.get(http.path_params["id"]):
            return run
        raise HTTPException(404, "unknown run")

    def _retire(self, run: Run) -> None:
        self._under_way -= 1
        asyncio.get_running_loop().call_later(RETENTION_SECONDS, self._runs.pop, run.id)


async def read(http: Request, shape: type[B]) -> B:
    body = bytearray()
    async for chunk in http.stream():
        body += chunk
        if len(body) > BODY_BYTES:
            raise HTTPException(413, f"the body is larger than {BODY_BYTES >> 20} MiB")
    try:
        return shape.model_validate_json(body)
    except ValidationError as invalid:
        # Pydantic's own text quotes the input, which holds the model's key.
        causes = (f"{'.'.join(map(str, error['loc'])) or 'body'}: {error['msg']}" for error in invalid.errors())
        raise HTTPException(400, "; ".join(causes)) from None


def reply(body: object, status: int = 200) -> Response:
    # Escaped to ASCII, since a model's text may hold half a character.
    return Response(json.dumps(body), status, media_type="application/json")


async def refusal(_: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return reply({"error": error.detail}, error.status_code)
