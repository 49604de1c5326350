"""The example gateway with a real Deep Agent: through Hostler, and then by its own protocol."""

import json
import re
import shlex
import subprocess
import sys
import threading
from pathlib import Path

import httpx
import pytest

from harness import Process, Reply, ToolCall, free_port, wait_until

EXAMPLE = Path(__file__).parents[2] / "examples" / "deepagents-gateway"
TOKEN = "token-of-the-example-gateway"


def write(path="/note.txt"):
    return ToolCall("write_file", {"file_path": path, "content": "héllo\n"})


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("gateway")
    for name in ("default", "other"):
        (root / name).mkdir()
    return root


@pytest.fixture(scope="module")
def gateway(root):
    port = free_port()
    env = {"GATEWAY_PORT": str(port), "GATEWAY_AUTH_TOKEN": TOKEN}
    command = [sys.executable, EXAMPLE, root / "default", "--workspace", f"other={root / 'other'}"]
    with Process(command, port, root / "gateway.log", env) as gateway:
        yield gateway


@pytest.fixture
def files(root):
    for stale in root.glob("*/*"):
        stale.unlink()
    return root / "default"


@pytest.fixture
def hostler(serve, gateway):
    return serve_with_gateway(serve, gateway)


@pytest.fixture
def direct(gateway):
    headers = {"Authorization": f"Bearer {TOKEN}"}
    with httpx.Client(base_url=f"http://127.0.0.1:{gateway.port}", headers=headers, timeout=120) as client:
        yield client


def serve_with_gateway(serve, gateway, config=None):
    hostler = serve(config, {"GATEWAY_ENABLED": "true", "GATEWAY_PORT": str(gateway.port), "GATEWAY_AUTH_TOKEN": TOKEN})
    hostler.runtime("deepagents")
    return hostler


def start_editing(hostler, model, **request):
    """Submits a run and lets it through the host's gate."""
    run_id = hostler.submit(capability="agent.edit", objective="write a note", model=model.settings, **request)
    gate = hostler.approval(run_id)
    assert (gate["origin"], model.requests) == ("host", [])
    hostler.decide(gate, True)
    return run_id


def of_type(events, kind):
    return [event for event in events if event["type"] == kind]


def frames(direct, run_id, **query):
    text = direct.get(f"/runs/{run_id}/events", params=query).text
    return [json.loads(frame.removeprefix("data: ")) for frame in text.split("\n\n") if frame]


def test_a_file_is_written_only_after_its_tool_call_is_approved(hostler, model, files):
    call = write()
    model.script(Reply(calls=[call], input_tokens=100), Reply("Written.", input_tokens=130, cached_tokens=64))
    run_id = start_editing(hostler, model)

    approval = hostler.approval(run_id)
    assert (approval["origin"], approval["proposal"]["args"]) == ("runtime", call.arguments)
    assert [mutation["kind"] for mutation in approval["proposal"]["mutations"]] == ["tool:write_file"]
    shown = next(event for event in hostler.events(run_id) if event["type"] == "tool_started")
    assert (shown["tool"], shown["args"]) == ("write_file", call.arguments)
    assert list(files.iterdir()) == []

    hostler.decide(approval, True)
    run = hostler.finished(run_id)
    assert (run["status"], run["result"]["content"]) == ("completed", "Written.")
    assert (files / "note.txt").read_text() == "héllo\n"
    assert [run["usage"][key] for key in ("inputTokens", "outputTokens", "cachedTokens")] == [230, 20, 64]
    events = list(hostler.events(run_id))
    assert [event["callId"] for event in events if event["type"].startswith("tool_")] == [call.id, call.id]
    assert model.api_key not in json.dumps([run, events, approval])


def test_a_denied_file_is_not_written(hostler, model, files):
    model.script(Reply(calls=[write()]), Reply("Written."))
    run_id = start_editing(hostler, model)
    hostler.decide(hostler.approval(run_id), False)

    assert hostler.finished(run_id)["status"] == "cancelled"
    assert (list(files.iterdir()), len(model.requests)) == ([], 1)


def test_of_two_calls_one_is_denied_and_the_agent_goes_on(hostler, model, files):
    model.script(Reply(calls=[write("/yes.txt"), write("/no.txt")]), Reply("One of two."))
    run_id = start_editing(hostler, model)
    wait_until(lambda: len(hostler.run(run_id)["pendingApprovals"]) == 2, "both requests")
    by_path = {each["proposal"]["args"]["file_path"]: each for each in hostler.run(run_id)["pendingApprovals"]}
    hostler.decide(by_path["/no.txt"], False, reason="not that one", go_on=True)
    hostler.decide(by_path["/yes.txt"], True)

    assert hostler.finished(run_id)["result"]["content"] == "One of two."
    assert [file.name for file in files.iterdir()] == ["yes.txt"]
    assert "not that one" in json.dumps(model.requests[-1]["messages"])


def test_a_subagent_asks_too_and_works_in_the_named_workspace(hostler, model, files, root):
    task = ToolCall("task", {"subagent_type": "general-purpose", "description": "write the note"})
    model.script(Reply(calls=[task]), Reply(calls=[write()]), Reply("I wrote it."), Reply("It is written."))
    run_id = start_editing(hostler, model, workspace={"name": "other"})
    hostler.decide(hostler.approval(run_id), True)

    run = hostler.finished(run_id)
    assert (run["result"]["content"], run["usage"]["inputTokens"]) == ("It is written.", 400)
    assert list(root.glob("*/*")) == [root / "other" / "note.txt"]
    kinds = [event["type"] for event in hostler.events(run_id) if event["type"].startswith(("tool_", "subagent_"))]
    assert kinds == ["subagent_started", "tool_started", "tool_finished", "subagent_finished"]


def test_cancel_stops_the_agent_in_mid_run(hostler, model):
    model.script(Reply("Too late.", hold=threading.Event()))
    run_id = hostler.submit(capability="agent.read", objective="look around", model=model.settings)
    wait_until(lambda: model.requests, "the agent to call its model")

    assert hostler.cancel(run_id)["status"] == "cancelled"
    wait_until(lambda: model.hang_ups, "the agent to hang up on its model")
    assert of_type(hostler.events(run_id), "message") == []


def test_a_killed_gateway_fails_its_own_runs_and_comes_back(serve, gateway, model):
    bystander = {"id": "bystander", "type": "fake", "requireApproval": True}
    hostler = serve_with_gateway(serve, gateway, {"runtimes": [bystander], "rescanMs": 250})
    worker = hostler.runtime("bystander")["pid"]
    other = hostler.submit(capability="agent.echo", objective="on")
    model.script(Reply(hold=threading.Event()), Reply("Back."))
    doomed = hostler.submit(capability="agent.read", objective="look around", model=model.settings)
    wait_until(lambda: model.requests, "the agent to call its model")

    gateway.kill()
    try:
        hostler.runtime("deepagents", "down")
        hostler.decide(hostler.approval(other), True)
        assert hostler.finished(other)["result"]["content"] == "completed on"
    finally:
        gateway.start()
    lost = hostler.finished(doomed)
    assert (lost["status"], lost["error"]["code"]) == ("failed", "run_lost")
    assert f"localhost:{gateway.port}" in lost["error"]["message"]

    hostler.runtime("deepagents")
    again = hostler.submit(capability="agent.read", objective="look again", model=model.settings)
    assert hostler.finished(again)["result"]["content"] == "Back."
    assert hostler.runtime("bystander")["pid"] == worker


def test_the_manuals_entry_and_command_reach_an_approved_run(serve, gateway, model, files):
    page = (EXAMPLE.parents[1] / "docs" / "providers" / "deepagents.md").read_text()
    config = json.loads(re.findall(r"```json\n(.*?)```", page, re.DOTALL)[0])
    command = shlex.split(re.findall(r"^hostler (run .*)", page, re.MULTILINE)[0])
    variables = {"MODEL_URL": model.base_url, "MODEL": model.name, "MODEL_KEY": model.api_key}
    hostler = serve(config, variables | {"GATEWAY_PORT": str(gateway.port), "GATEWAY_AUTH_TOKEN": TOKEN})
    model.script(Reply(calls=[write("/haiku.txt")]), Reply("Written."))

    assert all(agent in hostler.cli("agents").stdout for agent in ("deep::agent.edit", "deep::agent.read"))
    assert hostler.cli(*command).returncode == 3
    run_id = hostler.get("/v1/runs")["runs"][0]["runId"]
    for _ in ("the gate", "the tool call"):
        assert hostler.cli("approve", hostler.approval(run_id)["approvalId"]).returncode == 0
    assert hostler.finished(run_id)["status"] == "completed"
    assert (files / "haiku.txt").exists()


@pytest.mark.parametrize("path", ["/note.txt", "/.hidden", "/.git/config"])
@pytest.mark.parametrize(("capability", "operation"), [("agent.read", "run"), ("agent.edit", "plan")])
def test_directly_a_run_that_needs_no_approval_cannot_write(direct, model, files, capability, operation, path):
    (files / "kept.txt").write_text("kept")
    model.script(Reply(calls=[write(path), ToolCall("delete", {"file_path": "/kept.txt"})]), Reply("I may not."))
    request = {"capability": capability, "operation": operation, "objective": "try", "model": model.settings}
    events = frames(direct, direct.post("/runs", json=request).json()["runId"])

    assert ["error" in event for event in of_type(events, "tool_finished")] == [True, True]
    assert (events[-1]["type"], [file.name for file in files.iterdir()]) == ("run_completed", ["kept.txt"])


def test_directly_invalid_decisions_are_refused_and_spoil_nothing(direct, model, files):
    model.script(Reply(calls=[write()]), Reply("Written."))
    run_id = direct.post("/runs", json={"capability": "agent.edit", "model": model.settings}).json()["runId"]
    route = f"/runs/{run_id}"

    for _ in ("the start", "the tool call"):
        wait_until(lambda: direct.get(route).json()["status"] == "waiting_approval", "a question")
        for body in ("", "{}", '{"approved": "false"}', '{"approved": 1}', '{"approved": true, "reason": 3}'):
            assert direct.post(f"{route}/approve", content=body).status_code == 400, body
        assert direct.post(f"{route}/approve", json={"approved": True, "approvalId": "other"}).status_code == 409
        assert list(files.iterdir()) == []
        assert direct.post(f"{route}/approve", json={"approved": True}).json() == {"ok": True}

    assert frames(direct, run_id)[-1]["type"] == "run_completed"
    assert (files / "note.txt").exists()


def test_directly_a_stream_resumes_and_reports_lost_history(direct):
    run_id = direct.post("/runs", json={"capability": "agent.read"}).json()["runId"]
    epoch, started, failed = frames(direct, run_id)

    assert "no model" in failed["error"] and direct.get(f"/runs/{run_id}").json()["error"] == failed["error"]
    assert frames(direct, run_id, after=started["sequence"], epoch=epoch["epoch"]) == [epoch, failed]
    kinds = [frame["type"] for frame in frames(direct, run_id, after=5, epoch="an earlier one")]
    assert kinds == ["stream_epoch", "degraded", "run_started", "run_failed"]


@pytest.mark.parametrize(
    "request_body",
    [
        {"capability": " agent.edit "},
        {"capability": "agent.read", "operation": "plan"},
        {"capability": "agent.read", "workspace": {"name": "unknown"}},
        {"capability": "agent.read", "model": {"apiKey": "a-key-that-stays-secret"}},
        [],
    ],
)
def test_directly_a_bad_run_is_refused(direct, request_body):
    response = direct.post("/runs", json=request_body)
    assert (response.status_code, type(response.json()["error"])) == (400, str)
    assert "a-key-that-stays-secret" not in response.text


def test_directly_every_route_wants_the_token(direct):
    for route in ("/health", "/capabilities", "/runs/unknown", "/runs/unknown/events"):
        assert direct.get(route, headers={"Authorization": "Bearer wrong"}).status_code == 401
    assert direct.get("/runs/unknown").status_code == 404


def test_directly_it_does_not_start_without_a_token(files):
    started = subprocess.run(
        [sys.executable, EXAMPLE, files, "--port", str(free_port())], capture_output=True, text=True, timeout=120
    )
    assert started.returncode == 2 and "GATEWAY_AUTH_TOKEN" in started.stderr
