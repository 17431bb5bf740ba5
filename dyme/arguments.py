"""Checks the arguments of the public interface against its annotations."""

import inspect
import reprlib
from collections.abc import Callable
from difflib import get_close_matches
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from pydantic import ConfigDict, ValidationError, validate_call

from dyme.errors import BadRequest

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")
DIFFUSERS_NAMES = {
    "num_inference_steps": "steps",
    "generator": "seed",
    "mask_image": "mask",
    "torch_dtype": "dtype",
}
"""Maps diffusers' argument names to dyme's, so that an error can suggest the right one."""


def checked(method: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Decorate a method to raise BadRequest for an unknown, missing or wrongly typed argument."""

    @validate_call(config=ConfigDict(arbitrary_types_allowed=True))
    @wraps(method)
    def converted(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        return args, kwargs

    @wraps(method)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Returned:
        try:
            given, named = converted(*args, **kwargs)
        except ValidationError as error:
            raise _refusal(inspect.signature(method), error.errors()) from None
        return method(*given, **named)

    return call


def _refusal(signature: inspect.Signature, errors: list[Any]) -> BadRequest:
    names, (first, *_) = list(signature.parameters), errors
    place, value, kind = first["loc"][0], first["input"], type(first["input"])
    given = reprlib.repr(value) if kind.__module__ == "builtins" else f"a {kind.__name__}"
    if first["type"] == "unexpected_positional_argument":
        return BadRequest(given, "needs a keyword before it.")
    name = names[place] if isinstance(place, int) else place
    if first["type"] == "unexpected_keyword_argument":
        meant = get_close_matches(DIFFUSERS_NAMES.get(name, name), names, n=1) or names[1:]
        return BadRequest(name, f"is not an argument. Use {', '.join(meant)}.")
    if first["type"].endswith(("argument", "argument_values")):
        return BadRequest(name, "must be given, once.")
    wanted = inspect.formatannotation(signature.parameters[name].annotation)
    return BadRequest(name, f"cannot be {given}. It takes {wanted}.")
