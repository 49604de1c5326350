"""The examples on the manual's pages for `fake` and `command`."""

import shlex
import subprocess

from harness.manual import blocks, entries


def commands(host, page):
    """Runs the page's first block of commands."""
    return [host.cli(*shlex.split(line)[1:]) for line in blocks(page, "sh")[0].splitlines()]


def approve_the_waiting_run(host):
    [approval] = host.get("/v1/approvals")["approvals"]
    host.decide(approval, True)
    return host.finished(approval["runId"])["result"]["content"]


def test_the_fake_answers_and_asks_once(serve):
    host = serve([entries("providers/fake.md")["demo"]])
    echo, edit = commands(host, "providers/fake.md")
    assert (echo.stdout.strip(), edit.returncode) == ("completed hello", 3)
    assert "approve" in edit.stderr
    assert approve_the_waiting_run(host) == "completed change something"


def test_git_searches_plans_and_stages(serve):
    host = serve([entries("providers/command.md")["repo"]])

    def git(*args):
        return subprocess.run(["git", *args], cwd=host.directory, check=True, capture_output=True, text=True).stdout

    (host.directory / "tracked.txt").write_text("a TODO\n")
    (host.directory / "README.md").write_text("hello\n")
    git("init")
    git("add", "tracked.txt")
    search, plan, stage = commands(host, "providers/command.md")
    assert (search.stdout, plan.stdout, stage.returncode) == ("tracked.txt:1:a TODO\n", "add 'README.md'\n", 3)
    assert "README.md" not in git("ls-files")
    approve_the_waiting_run(host)
    assert "README.md" in git("ls-files")


def test_a_jsonl_program_acts_only_on_a_yes(serve):
    host = serve([entries("providers/command.md")["asker"]])
    (host.directory / "ask.sh").write_text(blocks("providers/command.md", "sh")[1])
    denied = host.submit(capability="agent.run", objective="go")
    host.decide(host.approval(denied), False, go_on=True)
    assert host.finished(denied)["result"] == {"content": "finished"}
    assert not (host.directory / "done.txt").exists()

    follow_up = host.submit(continues=denied, objective="again")
    host.decide(host.approval(follow_up), True)
    assert host.finished(follow_up)["status"] == "completed"
    assert (host.directory / "done.txt").exists()
