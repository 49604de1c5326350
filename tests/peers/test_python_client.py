"""The example client in examples/python-client, run as its docstring says."""

import json
import os
import subprocess
import sys
from pathlib import Path

CLIENT = Path(__file__).parents[2] / "examples/python-client/hostler_client.py"
CONFIG = [{"id": "demo", "type": "fake", "capabilities": [{"name": "agent.write", "mutationClass": "write"}]}]


def start_client(hostler, *args):
    env = {**os.environ, "HOSTLER_URL": hostler.url, "HOSTLER_TOKEN": hostler.token}
    pipe = subprocess.PIPE
    return subprocess.Popen([sys.executable, CLIENT, *args], env=env, stdout=pipe, stderr=pipe, text=True)


def test_it_follows_a_run_through_a_restart_and_an_approval(serve):
    hostler = serve(CONFIG)
    with start_client(hostler, "agent.write", "héllo") as client:
        before = [client.stderr.readline().split() for _ in range(2)]
        assert [line[1] for line in before] == ["run_created", "approval_required"]

        hostler.kill()
        hostler.start()
        run_id = hostler.decide({"approvalId": before[1][2]}, True)["runId"]

        seen = before + [line.split() for line in client.stderr]
        assert [line[:2] for line in seen] == [[str(event["seq"]), event["type"]] for event in hostler.events(run_id)]
        assert json.load(client.stdout) == {"content": "completed héllo"}
        assert client.wait() == 0


def test_it_shows_a_refusal(serve):
    with start_client(serve(CONFIG), "agent.wirte", "x") as client:
        assert client.stderr.read().startswith("capability_not_found: ")
        assert client.wait() == 1
