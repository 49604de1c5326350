"""What the tests with other people's software share: a scripted model, a server and ways to wait."""

from .hostler import Hostler
from .model import Reply, ScriptedModel, ToolCall
from .network import free_port
from .process import Process, wait_until

__all__ = ["Hostler", "Process", "Reply", "ScriptedModel", "ToolCall", "free_port", "wait_until"]
