"""Servers as child processes, and waiting on conditions."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self, TypeVar

from .network import is_listening

T = TypeVar("T")

# An upper bound for a busy machine; nothing waits this long when all is well.
PATIENCE = 120.0


def wait_until(look: Callable[[], T | None], what: str) -> T:
    """Returns the first true value that `look` gives."""
    deadline = time.monotonic() + PATIENCE
    while not (found := look()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.05)
    return found


class Process:
    """A server on a loopback port, which can be killed and started again. `env` adds to the environment."""

    def __init__(self, command: Sequence[str | Path], port: int, log: Path, env: Mapping[str, str] | None = None):
        self.command, self.port, self.log = command, port, log
        self.env = {**os.environ, **(env or {})}
        self._child: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        with self.log.open("ab") as log:
            self._child = child = subprocess.Popen(
                self.command, env=self.env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
        wait_until(lambda: child.poll() is not None or is_listening(self.port), f"{self.command[0]} to listen")
        if child.returncode is not None:
            raise RuntimeError(f"{self.command[0]} exited with {child.returncode}:\n{self.log.read_text()}")

    def terminate(self) -> None:
        """Sends `SIGTERM`, and waits for its end."""
        if child := self._child:
            child.terminate()
            child.wait(PATIENCE)

    def kill(self) -> None:
        """`kill -9` of its whole process group."""
        if child := self._child:
            self._child = None
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        print(f"--- {self.log}\n{self.log.read_text(errors='replace')}")
