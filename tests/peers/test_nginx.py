"""Events through an nginx whose only proxy setting is `proxy_pass`. Needs Debian's `nginx-light`."""

import json
import os
import shutil

import httpx
import pytest

from harness import Process, free_port

NGINX_CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
    server {{
        listen 127.0.0.1:{port};
        location / {{ proxy_pass {url}; }}
    }}
}}
"""


@pytest.fixture
def hostler(serve):
    hostler = serve([{"id": "demo", "type": "fake", "requireApproval": True}])
    hostler.runtime("demo")
    return hostler


@pytest.fixture
def proxied(hostler, tmp_path):
    """A client whose requests go through nginx."""
    nginx = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
    assert nginx, "install nginx"
    port, config = free_port(), tmp_path / "nginx.conf"
    config.write_text(NGINX_CONFIG.format(port=port, url=hostler.url))
    with (
        Process([nginx, "-p", tmp_path, "-c", config, "-e", "stderr"], port, tmp_path / "nginx.log"),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=hostler.client.headers, timeout=50) as client,
    ):
        yield client


def events_in(lines):
    return (json.loads(line[5:]) for line in lines if line.startswith("data:"))


def test_events_arrive_while_the_run_waits(hostler, proxied):
    run = proxied.post("/v1/runs", json={"capability": "agent.echo", "objective": "hello"}).json()
    with proxied.stream("GET", f"/v1/runs/{run['runId']}/events") as response:
        assert response.headers["Server"].startswith("nginx")
        events = events_in(response.iter_lines())
        # The run cannot end before this is answered, so a proxy that held events back would hang here.
        question = next(event for event in events if event["type"] == "approval_required")
        hostler.decide(question, True)
        assert [event["type"] for event in events][-1] == "run_completed"


def test_a_silent_stream_gets_a_comment_before_nginx_gives_up_on_it(hostler, proxied):
    with proxied.stream("GET", "/v1/changes") as response:
        lines = response.iter_lines()
        next(line for line in lines if line.startswith(":"))
        run_id = hostler.submit(capability="agent.echo", objective="hello")
        assert next(change for change in events_in(lines) if change["type"] == "run")["runId"] == run_id
