"""Checks an author's functions when they are declared, not when they are first called."""

import inspect
from collections.abc import Callable


def require(function: Callable[..., object], role: str, *names: str, is_async: bool) -> None:
    """`names` stand for the arguments that it will be called with."""
    try:
        inspect.signature(function).bind(*names)
        fits = inspect.iscoroutinefunction(function) == is_async
    except TypeError:
        fits = False
    if not fits:
        name = getattr(function, "__name__", "handler")
        shape = f"{'async def' if is_async else 'def'} {name}({', '.join(names)})"
        raise TypeError(f"{role} must be declared as `{shape}`")
