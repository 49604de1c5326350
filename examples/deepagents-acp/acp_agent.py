#!/usr/bin/env python3
"""A LangChain Deep Agent that speaks ACP on stdio, and asks before it changes a file.

It takes its endpoint and key from OPENAI_BASE_URL and OPENAI_API_KEY.
"""

import argparse
import asyncio
from pathlib import Path
from typing import Any

from acp import run_agent
from deepagents import create_deep_agent
from deepagents.backends import FilesystemBackend
from deepagents_acp.server import AgentServerACP, AgentSessionContext
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph.state import CompiledStateGraph

WRITING_TOOLS = ("write_file", "edit_file", "delete")


async def serve(model: str, sessions: Path) -> None:
    sessions.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Each run is a new process, so a follow-up finds the conversation only if it is on disk.
    async with AsyncSqliteSaver.from_conn_string(str(sessions)) as checkpointer:

        def build(session: AgentSessionContext) -> CompiledStateGraph[Any, Any, Any, Any]:
            return create_deep_agent(
                ChatOpenAI(model=model, use_responses_api=False),
                backend=FilesystemBackend(session.cwd, virtual_mode=True),
                interrupt_on=dict.fromkeys(WRITING_TOOLS, True),
                checkpointer=checkpointer,
            )

        # The class leaves out the protocol's optional methods.
        await run_agent(AgentServerACP(build, load_sessions=True))  # type: ignore[abstract]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="the model's name")
    default_sessions = Path.home() / ".local/state/deepagents-acp/sessions.db"
    parser.add_argument("--sessions", type=Path, default=default_sessions, help="where conversations are kept")
    arguments = parser.parse_args()
    asyncio.run(serve(arguments.model, arguments.sessions))
