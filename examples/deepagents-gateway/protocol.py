"""What this gateway serves, and the bodies that it takes."""

import json
from typing import Any

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

CAPABILITIES: dict[str, dict[str, Any]] = {
    "agent.read": {
        "description": "A Deep Agent that reads the workspace and cannot change it",
        "operations": ["run"],
        "aliases": ["explain", "summarize"],
    },
    "agent.edit": {
        "description": "A Deep Agent that changes files, and asks before each change",
        "operations": ["run", "plan"],
        "aliases": ["write", "edit"],
        "mutationClass": "write",
    },
}


class Body(BaseModel):
    # Strict, so that "false" is an error and never a yes.
    model_config = ConfigDict(strict=True, alias_generator=to_camel)


class Model(Body):
    base_url: str
    model: str
    api_key: str | None = None


class Workspace(Body):
    name: str


class RunRequest(Body):
    capability: str
    operation: str = "run"
    objective: str = ""
    arguments: dict[str, Any] | None = None
    workspace: Workspace | None = None
    model: Model | None = None
    language: str | None = None
    system_prompt: str | None = None
    mcp: list[Any] | None = None
    memory_scope: Any = None

    def is_served(self) -> bool:
        return self.operation in CAPABILITIES.get(self.capability, {}).get("operations", [])

    @property
    def mutation_class(self) -> str | None:
        return None if self.operation == "plan" else CAPABILITIES[self.capability].get("mutationClass")

    def unsupported(self) -> list[str]:
        return [name for name, value in (("mcp", self.mcp), ("memoryScope", self.memory_scope)) if value]

    def prompt(self) -> str:
        parts = [self.objective]
        if self.arguments:
            parts.append(f"Arguments: {json.dumps(self.arguments, ensure_ascii=False)}")
        if self.operation == "plan":
            parts.append("Describe the changes that you would make. You cannot make them.")
        if self.language:
            parts.append(f"Answer in this language: {self.language}")
        return "\n\n".join(parts)


class Approval(Body):
    approved: bool
    approval_id: str | None = None
    reason: str | None = None
    go_on: bool = Field(default=False, alias="continue")
