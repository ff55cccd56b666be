"""Users' names and categories, set apart from the words of a rule."""

import json
import re

_PLAIN = re.compile(r"\w+( \(?\w+\)?)*")
_RESERVED = re.compile(r"\b(AND|OR|THEN|IF|or|and|not|in|is|missing|known|anything)\b")


def quoted(text: str) -> str:
    """Plain text as it is. Anything else as a JSON string, with no unprintable character."""
    if _PLAIN.fullmatch(text) and not _RESERVED.search(text):
        return text
    return "".join(
        each if each.isprintable() else json.dumps(each)[1:-1]
        for each in json.dumps(text, ensure_ascii=False)
    )
