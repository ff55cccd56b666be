"""Brings the plain JSON of an older document up to today's format, one version at a time."""

from typing import Any

from xcsfpga.storage.migration.format_1 import from_format_1
from xcsfpga.storage.migration.format_2 import from_format_2


def upgraded(noun: str, content: Any, version: Any) -> Any:
    for upgrade in (from_format_1, from_format_2)[int(version) - 1 :]:
        content = upgrade(noun, content)
    return content
