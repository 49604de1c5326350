"""Spans as OpenTelemetry's own protobuf classes decode them, and metrics as promtool reads them."""

import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from harness.network import free_port
from harness.process import wait_until

TRACE, CALLER = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"

# Each step waits for a file, so that the test decides what overlaps.
AGENT = """read -r request; echo "$TRACEPARENT" >traceparent
step() { until [ -e "$1" ]; do sleep 0.02; done; echo "$2"; }
step 0 '{"type":"tool_started","tool":"web_search","callId":"a","args":{"query":"confidential"}}'
step 1 '{"type":"tool_started","tool":"bash","callId":"b","args":{"command":"git confidential"}}'
step 2 '{"type":"tool_finished","tool":"web_search","callId":"a","resultSummary":"confidential"}'
step 3 '{"type":"tool_finished","tool":"bash","callId":"b","error":"confidential"}'
echo '{"type":"message","content":"confidential"}'
"""
WORK = {"name": "work", "command": ["sh", "-c", AGENT], "protocol": "jsonl", "mutationClass": "write"}


@pytest.fixture
def collector():
    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            server.posts.append((self.path, self.headers, self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(200)
            self.send_header("content-length", "0")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.posts = []
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def test_a_run_is_one_trace_across_a_restart_with_no_prompt_text(serve, collector):
    config = [{"id": "sh", "type": "command", "capabilities": [WORK]}]
    env = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{collector.server_port}",
        "OTEL_EXPORTER_OTLP_HEADERS": "x-team=yard",
        # So that only the flush at exit can send them.
        "OTEL_BSP_SCHEDULE_DELAY": "3600000",
    }
    request = {"capability": "work", "objective": "confidential", "systemPrompt": "confidential"}
    host = serve(config, env)
    run = host.client.post("/v1/runs", json=request, headers={"traceparent": f"00-{TRACE}-{CALLER}-01"}).json()
    host.kill()
    host.start()
    host.decide(host.approval(run["runId"]), True)
    steps = iter("0123")
    for event in host.events(run["runId"]):
        if event["type"] in ("run_started", "tool_started", "tool_finished") and (step := next(steps, None)):
            (host.directory / step).touch()
    assert host.run(run["runId"])["status"] == "completed"
    host.terminate()

    [(path, headers, body)] = collector.posts
    assert (path, headers["x-team"]) == ("/v1/traces", "yard")
    assert b"confidential" not in body
    [resource] = ExportTraceServiceRequest.FromString(body).resource_spans
    assert {each.key: each.value.string_value for each in resource.resource.attributes}["service.name"] == "hostler"
    spans = {span.name: span for scope in resource.scope_spans for span in scope.spans}
    root, approval, search, bash = (
        spans.pop(name) for name in ("invoke_agent work", "approval", "execute_tool web_search", "execute_tool bash")
    )
    assert not spans
    assert {span.trace_id.hex() for span in (root, approval, search, bash)} == {TRACE}
    assert root.parent_span_id.hex() == CALLER
    assert {span.parent_span_id for span in (approval, search, bash)} == {root.span_id}
    assert (host.directory / "traceparent").read_text() == f"00-{TRACE}-{root.span_id.hex()}-01\n"
    starts, ends = (
        [getattr(span, f"{edge}_time_unix_nano") for span in (root, approval, search, bash)]
        for edge in ("start", "end")
    )
    assert starts[0] <= starts[1] < ends[1] <= starts[2] < starts[3] < ends[2] < ends[3] <= ends[0]
    assert [span.status.code for span in (root, search, bash)] == [0, 0, bash.status.STATUS_CODE_ERROR]
    assert [event.name for event in root.events] == ["run_created", "run_started", "message", "run_completed"]


def test_a_long_run_loses_no_span(serve, collector):
    calls = """seq 5000 | sed 's/.*/{"type":"tool_started","callId":&}\\n{"type":"tool_finished","callId":&}/'"""
    config = [{"type": "command", "command": ["sh", "-c", calls], "protocol": "jsonl"}]
    env = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{collector.server_port}", "OTEL_BSP_SCHEDULE_DELAY": "10"}
    serve(config, env).submit(capability="agent.run")

    def count():
        requests = [ExportTraceServiceRequest.FromString(body) for _, _, body in list(collector.posts)]
        return sum(len(scope.spans) for request in requests for scope in request.resource_spans[0].scope_spans)

    wait_until(lambda: count() == 5001, "every span")


def test_a_dead_collector_is_announced_and_fails_no_run(serve):
    env = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{free_port()}", "OTEL_BSP_SCHEDULE_DELAY": "10"}
    host = serve([{"type": "fake"}], env)

    def is_announced():
        assert host.finished(host.submit(capability="agent.echo"))["status"] == "completed"
        return "otlp_unavailable" in [notice["id"] for notice in host.get("/v1/notices")["notices"]]

    wait_until(is_announced, "the notice")
    assert is_announced()


def test_promtool_accepts_the_metrics(serve):
    odd = 'a "quoted\\ id'
    config = [{"id": odd, "type": "fake"}, {"id": "sh", "type": "command", "capabilities": [WORK]}, {"type": "none"}]
    host = serve(config)
    host.finished(host.submit(capability="agent.echo"))
    host.submit(capability="work")
    metrics = host.client.get("/metrics").text
    checked = subprocess.run(["promtool", "check", "metrics"], input=metrics, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stderr + metrics
    lines = metrics.splitlines()
    assert r'hostler_runs_total{runtime="a \"quoted\\ id",outcome="completed"} 1' in lines
    assert 'hostler_runtime_state{runtime="none",state="skipped"} 1' in lines
    assert "hostler_approvals_pending 1" in lines
