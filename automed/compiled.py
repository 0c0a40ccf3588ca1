"""Numba's compiler, for loops that NumPy cannot run fast."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(**options: Any) -> Callable[[Function], Function]:
    """``njit``, with the machine code kept on disk wherever a folder can be written."""
    options["no_cfunc_wrapper"] = True  # Only a function that is passed as a value needs one.

    def decorate(function: Function) -> Function:
        try:
            return cast(Function, njit(cache=True, **options)(function))
        except RuntimeError:  # Neither the package's folder nor the user's can be written.
            return cast(Function, njit(**options)(function))

    return decorate
