"""Errors that are the user's to fix."""

import difflib
from collections.abc import Iterable

from pydantic import BaseModel, ValidationError


class UserError(Exception):
    """Bad input. The message names the file or key, the cause and the remedy."""


def unknown(what: str, name: str, choices: Iterable[str]) -> str:
    """A sentence that refuses `name`, with the nearest of `choices` and the whole list."""
    choices = sorted(choices)
    near = difflib.get_close_matches(name.strip().lower(), choices, n=1)
    hint = f" Did you mean {near[0]!r}?" if near else ""
    return f"unknown {what} {name!r}.{hint} Choose from: {', '.join(choices) or '(none)'}."


def invalid(error: ValidationError, model: type[BaseModel], where: str = "") -> UserError:
    """Pydantic's findings, a line each, under their dotted keys."""
    lines = []
    for finding in error.errors():
        path = [str(part) for part in finding["loc"]]
        if finding["type"] == "extra_forbidden" and len(path) == 1:
            cause = unknown("key", path[0], model.model_fields)
        elif finding["type"] == "missing":
            cause = "this key is required; add it."
        elif finding["type"] == "value_error":
            cause = finding["msg"].removeprefix("Value error, ")
        else:
            cause = f"{finding['msg']}, but it is {finding['input']!r}."
        lines.append(f"{'.'.join(filter(None, [where, *path]))}: {cause}")
    return UserError("\n".join(lines))
