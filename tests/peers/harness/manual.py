"""The examples in the manual."""

import json
import re
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[3]


def blocks(page: str, language: str) -> list[str]:
    """The page's fenced blocks in one language."""
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.DOTALL | re.MULTILINE)


def entries(page: str) -> dict[str, Any]:
    """The config entries that the page shows, by id."""
    return {entry["id"]: entry for block in blocks(page, "json") for entry in json.loads(block)}
