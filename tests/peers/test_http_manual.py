"""docs/http.md against the server, with curl."""

import json
import os
import re
import subprocess
from pathlib import Path

MANUAL = (Path(__file__).parents[2] / "docs/http.md").read_text()


def test_the_example_runs(serve):
    hostler = serve([{"id": "demo", "type": "fake"}], {"HOSTLER_TOKEN": ""})
    # Listening comes before the token's file.
    hostler.runtime("demo")
    (script,) = re.findall(r"```sh\n(.*?)```", MANUAL, re.DOTALL)
    env = {**os.environ, "URL": hostler.url}
    printed = subprocess.check_output(["sh", "-ec", script], cwd=hostler.directory, env=env, text=True)
    run, end = json.JSONDecoder().raw_decode(printed)
    assert run["result"] == {"content": "completed hello"}
    assert json.loads(printed[end:])["runs"] == [run]


def test_every_route_and_error_code_is_in_it(serve):
    description = serve([]).get("/openapi.json")
    routes = [f"{method.upper()} {path}" for path, methods in description["paths"].items() for method in methods]
    codes = [code["const"] for code in description["components"]["schemas"]["ErrorCode"]["oneOf"]]
    assert routes and codes
    assert [name for name in routes + codes if f"`{name}`" not in MANUAL] == []
