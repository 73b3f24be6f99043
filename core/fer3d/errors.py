"""Errors that are the user's to fix."""

import difflib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

M = TypeVar("M", bound=BaseModel)


class UserError(Exception):
    """Bad input. The message names the file or key, the cause and the remedy."""


class RunError(UserError):
    """A fault of the store or of a plugin, for which the scan in hand must not be blamed."""


def unknown(what: str, name: str, choices: Iterable[str]) -> str:
    """A sentence that refuses `name`, with the nearest of `choices` and the whole list."""
    choices = sorted(choices)
    spelt = {choice.lower(): choice for choice in choices}
    near = difflib.get_close_matches(name.strip().lower(), spelt, n=1)
    hint = f" Did you mean {spelt[near[0]]!r}?" if near else ""
    return f"unknown {what} {name!r}.{hint} Choose from: {', '.join(choices) or '(none)'}."


def invalid(error: ValidationError, model: type[BaseModel], where: str = "") -> UserError:
    """Pydantic's findings, a line each, under their dotted keys."""
    lines = []
    for finding in error.errors():
        path = [str(part) for part in finding["loc"]]
        if finding["type"] == "extra_forbidden" and len(path) == 1:
            cause = unknown("key", path[0], model.model_fields)
        elif finding["type"] == "extra_forbidden":
            cause = f"unknown key {path[-1]!r}. Correct or remove it."
        elif finding["type"] == "missing":
            cause = "this key is required; add it."
        elif finding["type"] in ("model_type", "dict_type"):
            cause = f"this should be a table of keys, but it is {finding['input']!r}."
        elif finding["type"] == "value_error":
            cause = finding["msg"].removeprefix("Value error, ")
        else:
            cause = f"{finding['msg']}, but it is {finding['input']!r}."
        key = ".".join(filter(None, [where, *path]))
        lines.append(f"{key}: {cause}" if key else cause)
    return UserError("\n".join(lines))


def validated(model: type[M], table: Any, where: str = "") -> M:
    try:
        return model.model_validate(table)
    except ValidationError as error:
        raise invalid(error, model, where) from error


@contextmanager
def all_faults() -> Iterator[Callable[..., Any]]:
    """Gives `attempt(function, *arguments)`, and raises all the attempts' faults at the end."""
    faults: list[str] = []

    def attempt(function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except UserError as error:
            faults.append(str(error))

    yield attempt
    if faults:
        raise UserError("\n".join(faults))


@contextmanager
def naming(what: object) -> Iterator[None]:
    """Put `what` before each line of a fault that doesn't name it already."""
    try:
        yield
    except UserError as error:
        lines = [one if str(what) in one else f"{what}: {one}" for one in str(error).splitlines()]
        raise UserError("\n".join(lines)) from error
