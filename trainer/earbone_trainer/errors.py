"""The trainer's refusals."""

from earbone.errors import EarboneError

_MOST_LISTED = 200


class RecipeError(EarboneError):
    def __init__(self, message: str) -> None:
        super().__init__("invalid_recipe", message)


class DataError(EarboneError):
    def __init__(self, message: str) -> None:
        super().__init__("invalid_data", message)


def refuse_if_any(problems: list[str]) -> None:
    """Report every problem at once, so that one round of mending is enough."""
    if problems:
        lines = [f"The data has {len(problems)} problem{'s' * (len(problems) > 1)}:", *problems[:_MOST_LISTED]]
        if len(problems) > _MOST_LISTED:
            lines.append(f"... and {len(problems) - _MOST_LISTED} more.")
        raise DataError("\n  ".join(lines))
