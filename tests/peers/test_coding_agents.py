"""Other makers' agents, through `acp` and `command`, with the entries that `hostler init` and the manual give."""

import json
import os
import subprocess
import threading
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import Hostler, Reply, ScriptedModel, ToolCall, wait_until
from harness.manual import ROOT, entries

TEXT = "written by the agent\n"

WRITE = {
    "deep": lambda path: ToolCall("write_file", {"file_path": f"/{path.name}", "content": TEXT}),
    "opencode": lambda path: ToolCall("write", {"filePath": str(path), "content": TEXT}),
    "gemini": lambda path: ToolCall("write_file", {"file_path": str(path), "content": TEXT}),
    "claude": lambda path: ToolCall("Write", {"file_path": str(path), "content": TEXT}),
    "codex": lambda path: ToolCall("exec_command", {"cmd": f"echo {TEXT.strip()} > {path}"}),
}

over_acp = pytest.mark.parametrize("agent", ["deep", "opencode", "gemini"], indirect=True)
headless = pytest.mark.parametrize("agent", ["claude", "codex"], indirect=True)


@dataclass
class Agent:
    id: str
    host: Hostler
    model: ScriptedModel
    repo: Path

    @property
    def note(self):
        return self.repo / "note.txt"

    def script_a_write(self):
        self.model.script(Reply(calls=[WRITE[self.id](self.note)]), Reply("All done."))

    def submit(self, objective, capability="agent.code"):
        return self.host.submit(agent=f"{self.id}::{capability}", objective=objective, workspace={"name": "repo"})

    def pass_gate(self, run_id):
        """Approves the run at the host's gate, of which the model has heard nothing."""
        approval = self.host.approval(run_id)
        assert approval["origin"] == "host"
        assert approval["objective"] not in json.dumps(self.model.requests)
        assert approval["target"].endswith(f"(in {self.repo})")
        self.host.decide(approval, True)
        return run_id

    def asked_to_write(self):
        self.script_a_write()
        run_id = self.pass_gate(self.submit("leave a note"))
        approval = self.host.approval(run_id)
        assert approval["origin"] == "runtime"
        assert not self.note.exists()
        return run_id, approval

    def answer(self, run_id):
        run = self.host.finished(run_id)
        assert run["status"] == "completed", run
        return run["result"]["content"].strip()

    def processes(self):
        """The processes that work in the repository."""
        return [cwd.parent.name for cwd in Path("/proc").glob("[0-9]*/cwd") if os.path.realpath(cwd) == str(self.repo)]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """The entries that `hostler init` writes, by id."""
    directory = tmp_path_factory.mktemp("init")
    subprocess.run([os.environ["HOSTLER_BIN"], "init", "--dir", directory], check=True)
    return {entry["id"]: entry for entry in json.loads((directory / "agent-runtimes.json").read_text())["runtimes"]}


@pytest.fixture
def agent(request, written, serve, model, tmp_path):
    repo, home = tmp_path / "repo", tmp_path / "home"
    repo.mkdir()
    home.mkdir()
    entry = (written | {"deep": deep_entry()})[request.param] | {"workspaces": {"repo": str(repo)}}
    host = serve([entry], {"HOME": str(home)} | point_at(model, request.param, home))
    host.runtime(entry["id"])
    return Agent(entry["id"], host, model, repo)


def deep_entry():
    entry = entries("providers/acp.md")["deep"]
    return entry | {"command": [str(ROOT / entry["command"][0]), *entry["command"][1:]]}


def point_at(model, agent_id, home):
    """The variables that a user would set to give this agent a model. Only the entry's `inheritEnv` passes them on."""
    origin = model.base_url.removesuffix("/v1")
    match agent_id:
        case "deep":
            return {"OPENAI_BASE_URL": model.base_url, "OPENAI_API_KEY": model.api_key}
        case "gemini":
            return {"GOOGLE_GEMINI_BASE_URL": origin, "GEMINI_API_KEY": model.api_key, "GEMINI_MODEL": "gemini-2.5-pro"}
        case "claude":
            return {"ANTHROPIC_BASE_URL": origin, "ANTHROPIC_API_KEY": model.api_key}
        case "opencode":
            options = {"baseURL": model.base_url, "apiKey": model.api_key}
            provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {model.name: {}}}
            config = {"model": f"test/{model.name}", "provider": {"test": provider}}
            config["experimental"] = {"continue_loop_on_deny": True}
            (home / "opencode.json").write_text(json.dumps(config))
            return {"OPENCODE_CONFIG": str(home / "opencode.json")} | entries("providers/acp.md")["opencode"]["env"]
        case "codex":
            (home / "codex").mkdir()
            (home / "codex/config.toml").write_text(
                f'model = "{model.name}"\nmodel_provider = "test"\n'
                f'[model_providers.test]\nname = "test"\nbase_url = "{model.base_url}"\nenv_key = "CODEX_API_KEY"\n'
            )
            return {"CODEX_HOME": str(home / "codex"), "CODEX_API_KEY": model.api_key}


@over_acp
def test_an_approved_write_happens_and_a_follow_up_remembers_it(agent):
    run_id, approval = agent.asked_to_write()
    assert [mutation["kind"] for mutation in approval["proposal"]["mutations"]] == ["tool:edit"]
    assert TEXT.strip() in json.dumps(approval["proposal"])
    agent.host.decide(approval, True)
    assert agent.answer(run_id) == "All done."
    assert agent.note.read_text() == TEXT
    steps = [event["type"] for event in agent.host.events(run_id) if event["type"].startswith("tool_")]
    assert steps == ["tool_started", "tool_finished"]

    agent.model.script(Reply("I left a note."))
    follow_up = agent.pass_gate(agent.host.submit(continues=run_id, objective="what did you do?"))
    assert agent.answer(follow_up) == "I left a note."
    conversation = json.dumps([request for request in agent.model.requests if request.get("tools")][-1])
    assert all(said in conversation for said in ["leave a note", "All done.", "what did you do?"])
    assert not agent.processes()


@over_acp
def test_a_denied_write_does_not_happen_and_ends_the_run(agent):
    run_id, approval = agent.asked_to_write()
    agent.host.decide(approval, False)
    assert agent.host.finished(run_id)["status"] == "cancelled"
    wait_until(lambda: not agent.processes(), "the agent to end")
    assert not agent.note.exists()


@over_acp
def test_a_denial_with_continue_lets_the_agent_go_on(agent):
    run_id, approval = agent.asked_to_write()
    agent.host.decide(approval, False, go_on=True)
    assert agent.answer(run_id) == "All done."
    assert not agent.note.exists()
    assert [event["error"] for event in agent.host.events(run_id) if event["type"] == "tool_finished"] == ["denied"]


@pytest.mark.parametrize("agent", WRITE, indirect=True)
def test_cancel_stops_an_agent_in_mid_run(agent):
    agent.model.script(Reply("Too late.", hold=threading.Event()))
    run_id = agent.pass_gate(agent.submit("take your time"))
    wait_until(lambda: any(request.get("tools") for request in agent.model.requests), "the agent to call the model")
    assert agent.processes()
    agent.host.cancel(run_id)
    assert agent.host.finished(run_id)["status"] == "cancelled"
    wait_until(lambda: agent.model.hang_ups and not agent.processes(), "the agent to end")


@pytest.mark.parametrize("agent", ["opencode", "gemini"], indirect=True)
def test_the_tokens_that_an_agent_reports_are_totalled(agent):
    agent.model.script(Reply("Hello.", input_tokens=321, output_tokens=12))
    usage = agent.host.finished(agent.pass_gate(agent.submit("say hello")))["usage"]
    assert (usage["inputTokens"], usage["outputTokens"]) == (321, 12)


def test_an_agent_with_no_login_says_so(written, serve, tmp_path):
    host = serve([written["gemini"]], {"HOME": str(tmp_path)})
    run_id = host.submit(capability="agent.code", objective="say hello")
    host.decide(host.approval(run_id), True)
    assert "needs a login" in host.finished(run_id)["error"]["message"]


@headless
def test_a_headless_agent_writes_once_it_is_past_the_gate(agent):
    agent.script_a_write()
    assert agent.answer(agent.pass_gate(agent.submit("--leave a note; $(now)"))) == "All done."
    assert agent.note.read_text() == TEXT
    assert "--leave a note; $(now)" in json.dumps(agent.model.requests)


@headless
def test_the_capability_that_needs_no_approval_cannot_write(agent):
    agent.script_a_write()
    assert agent.answer(agent.submit("leave a note", "agent.review")) == "All done."
    assert not agent.note.exists()


def test_the_manual_shows_the_commands_that_init_writes(written):
    def commands(entry):
        return [
            (each["name"], each.get("command"), each.get("mutationClass")) for each in entry.get("capabilities", [])
        ]

    shown = entries("providers/acp.md") | entries("providers/command.md")
    for agent_id in ["opencode", "claude", "codex"]:
        assert commands(shown[agent_id]) == commands(written[agent_id])
        assert shown[agent_id].get("command") == written[agent_id].get("command")
