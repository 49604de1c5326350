"""Runs a Deep Agent, and turns what it does into a run's events and questions."""

import asyncio
from pathlib import Path
from typing import Any

from deepagents import create_deep_agent
from deepagents.backends import CompositeBackend, FilesystemBackend, StateBackend
from langchain_core.callbacks import AsyncCallbackHandler
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, LLMResult
from langchain_core.runnables import RunnableConfig
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command, Interrupt
from pydantic import SecretStr

from protocol import Model, RunRequest
from runs import Decision, Json, Run

WRITING_TOOLS = ("write_file", "edit_file", "delete")
SUBAGENT_TOOL = "task"
SUMMARY_CHARACTERS = 2000


async def work(run: Run, request: RunRequest, directory: Path) -> Json:
    if request.model is None:
        raise ValueError('the run has no model; give it "model": {"baseUrl", "model", "apiKey"}')
    if mutation_class := request.mutation_class:
        decision = await run.ask(mutation_class, f"Let the agent propose changes to {directory}")
        if not decision.approved:
            # There is nothing to go on with.
            run.cancel()
            return {}
    degradations = [f"this gateway ignores {name}" for name in request.unsupported()]
    for reason in degradations:
        run.emit("degraded", reason=reason)

    agent = await asyncio.to_thread(build, request, request.model, directory)
    reporter = Reporter(run, request.model.model)
    config: RunnableConfig = {"configurable": {"thread_id": run.id}, "callbacks": [reporter]}
    step: Json | Command[Any] = {"messages": [{"role": "user", "content": request.prompt()}]}
    while True:
        interrupts: dict[str, Interrupt] = {}
        async for namespace, update in agent.astream(step, config, stream_mode="updates", subgraphs=True):
            assert isinstance(update, dict)
            interrupts |= {interrupt.id: interrupt for interrupt in update.get("__interrupt__", ())}
            reporter.update(update, is_subagent=bool(namespace))
        if not interrupts:
            result = {"status": "completed", "content": reporter.answer}
            return result | ({"degradations": degradations} if degradations else {})
        answers = await asyncio.gather(*(review(run, request, each) for each in interrupts.values()))
        step = Command(resume=dict(zip(interrupts, answers, strict=True)))


def build(request: RunRequest, model: Model, directory: Path) -> CompiledStateGraph[Any, Any, Any, Any]:
    # With no key the client would take OPENAI_API_KEY, and send it to the caller's URL.
    key = SecretStr(model.api_key or "none")
    chat = ChatOpenAI(base_url=model.base_url, model=model.model, api_key=key, use_responses_api=False)
    # The agent parks long texts in files without asking, so those stay out of the directory.
    scratch = StateBackend()
    files = CompositeBackend(
        FilesystemBackend(directory, virtual_mode=True), {"/.agent-scratch/": scratch}, artifacts_root="/.agent-scratch"
    )
    return create_deep_agent(
        chat,
        system_prompt=request.system_prompt,
        backend=files,
        # Read-only runs too, whose writes `review` rejects: a deny rule for "/**" lets dot files through.
        interrupt_on={tool: {"allowed_decisions": ["approve", "reject"]} for tool in WRITING_TOOLS},
        checkpointer=InMemorySaver(),
    )


async def review(run: Run, request: RunRequest, interrupt: Interrupt) -> Json:
    """Asks about each tool call in an interrupt.

    One invalid resume value ruins a thread for good. So this builds the value itself: one decision
    for each action, in order, and only of the two types that `build` allows.
    """

    def ask(tool: str, args: Json) -> asyncio.Future[Decision]:
        return run.ask(f"tool:{tool}", f"{tool} {args.get('file_path', '')}".strip(), tool=tool, args=args)

    def resume_value(decision: Decision) -> Json:
        if decision.approved:
            return {"type": "approve"}
        return {"type": "reject"} | ({"message": decision.reason} if decision.reason else {})

    actions = interrupt.value["action_requests"]
    if request.mutation_class is None:
        return {"decisions": [{"type": "reject", "message": "this run may only read"} for _ in actions]}
    questions = [ask(action["name"], action["args"]) for action in actions]
    return {"decisions": [resume_value(decision) for decision in await asyncio.gather(*questions)]}


class Reporter(AsyncCallbackHandler):
    def __init__(self, run: Run, model: str):
        self.answer = ""
        self._run, self._model = run, model
        # A message comes again with each step that revises it, and after a resume.
        self._seen: set[str | None] = set()
        # The subagent's name, if any, for each open call.
        self._calls: dict[str | None, str | None] = {}

    async def on_llm_end(self, response: LLMResult, **_: Any) -> None:
        """Sees every model call, also those that summarise the history and appear in no update."""
        reply = response.generations[0][0]
        message = reply.message if isinstance(reply, ChatGeneration) else None
        if isinstance(message, AIMessage) and (usage := message.usage_metadata):
            self._run.emit(
                "usage",
                model=self._model,
                inputTokens=usage["input_tokens"],
                outputTokens=usage["output_tokens"],
                cachedTokens=usage.get("input_token_details", {}).get("cache_read", 0),
            )

    def update(self, update: Json, *, is_subagent: bool) -> None:
        for node, changes in update.items():
            for change in changes if isinstance(changes, list) else [changes]:
                messages = change.get("messages") if isinstance(change, dict) else None
                for message in messages if isinstance(messages, list) else []:
                    if isinstance(message, AIMessage) and node == "model" and message.id not in self._seen:
                        self._seen.add(message.id)
                        self._said(message, is_subagent)
                    elif isinstance(message, ToolMessage) and message.tool_call_id in self._calls:
                        self._returned(message)

    def _said(self, message: AIMessage, is_subagent: bool) -> None:
        if message.text:
            self._run.emit("agent_thinking" if is_subagent else "message", content=message.text)
        if not is_subagent:
            self.answer = message.text
        for call in message.tool_calls:
            if call["name"] == SUBAGENT_TOOL:
                self._calls[call["id"]] = name = str(call["args"].get("subagent_type"))
                self._run.emit("subagent_started", name=name, callId=call["id"], args=call["args"])
            else:
                self._calls[call["id"]] = None
                self._run.emit("tool_started", tool=call["name"], callId=call["id"], args=call["args"])

    def _returned(self, message: ToolMessage) -> None:
        outcome = {"error" if message.status == "error" else "resultSummary": message.text[:SUMMARY_CHARACTERS]}
        if subagent := self._calls.pop(message.tool_call_id):
            self._run.emit("subagent_finished", name=subagent, callId=message.tool_call_id, **outcome)
        else:
            self._run.emit("tool_finished", tool=message.name, callId=message.tool_call_id, **outcome)
