"""Values as they are typed on a command line."""

import ast
import re
from typing import Any


def literal(text: str) -> Any:
    """A number, True, False, None, or a list or dict of those. Anything else stays text."""
    text = text.strip()
    try:
        return ast.literal_eval(text.title() if text.lower() in ("true", "false", "none") else text)
    except ValueError, SyntaxError:
        return text


def assignment(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ValueError(f"expected NAME=VALUE, not {text!r}")
    return name.strip(), literal(value)


def assignments(text: str) -> dict[str, Any]:
    """From "milestones=10,15,factor=0.5": a comma ends a value only before the next name."""
    return dict(assignment(each) for each in re.split(r",(?=\s*\w+=)", text) if each)
