"""The liftings that the commands' arguments stand for."""

import inspect
import pkgutil
from functools import partial

from ..checks import check_choice
from ..estimators.choice import LiftingChoice
from ..lifting import LIFTINGS, build
from ..lifting.base import Settings
from .arguments import LiftingArgument


def _imported(given: LiftingArgument) -> LiftingChoice:
    """Return the function with its keywords bound, or an object of the class."""
    try:
        found = pkgutil.resolve_name(given.name)
    except (ImportError, AttributeError, ValueError) as error:
        raise ValueError(
            f"The lifting {given.name} cannot be imported ({error}). For a module of your own, put its folder on "
            "PYTHONPATH."
        ) from error
    if not callable(found):
        raise ValueError(f"{given.name} is a {type(found).__name__}. Name a function or a class in it.")
    bound = partial(found, **given.settings) if given.settings else found
    return bound() if inspect.isclass(found) else bound


def lifting_of(given: LiftingArgument, seed: int) -> LiftingChoice:
    if given.is_imported:
        return _imported(given)
    check_choice("lifting", given.name, [*LIFTINGS, "auto", "none"])
    if given.name not in LIFTINGS and given.settings:
        raise ValueError(f"The lifting {given.name} takes no keywords. Name one of: {', '.join(LIFTINGS)}.")
    if given.settings:
        settings: Settings = {"random_state": seed, **given.settings}
        return build(given.name, **settings)
    return None if given.name == "none" else given.name
