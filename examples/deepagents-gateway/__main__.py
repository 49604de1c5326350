"""Serves LangChain Deep Agents over the gateway protocol, on loopback."""

import argparse
import os
from pathlib import Path

import uvicorn

from server import Gateway


def directory(text: str) -> Path:
    if not (path := Path(text).resolve()).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a directory")
    return path


def workspace(text: str) -> tuple[str, Path]:
    name, _, path = text.partition("=")
    if not name or not path:
        raise argparse.ArgumentTypeError(f"{text} is not NAME=DIRECTORY")
    return name, directory(path)


def port(text: str) -> int:
    if not 0 < (number := int(text)) < 65536:
        raise ValueError(text)
    return number


def main() -> None:
    parser = argparse.ArgumentParser(prog="deepagents-gateway", description=__doc__)
    parser.add_argument("directory", type=directory, help="where a run works unless it names a workspace")
    parser.add_argument("--workspace", type=workspace, action="append", default=[], metavar="NAME=DIRECTORY")
    default_port = os.environ.get("GATEWAY_PORT", "").strip() or "7789"
    parser.add_argument("--port", type=port, default=default_port, help="default: GATEWAY_PORT, or 7789")
    options = parser.parse_args()
    if not (token := os.environ.get("GATEWAY_AUTH_TOKEN", "").strip()):
        parser.error("set GATEWAY_AUTH_TOKEN: without a token, any program or web page could approve a run")

    gateway = Gateway(token, {None: options.directory, **dict(options.workspace)})
    # The stream of a run that waits never ends by itself.
    uvicorn.run(gateway.app(), host="127.0.0.1", port=options.port, access_log=False, timeout_graceful_shutdown=1)


if __name__ == "__main__":
    main()
