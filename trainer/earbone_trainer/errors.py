"""The trainer's refusals."""

from earbone.errors import EarboneError
from earbone.progress import say


class RecipeError(EarboneError):
    def __init__(self, message: str) -> None:
        super().__init__("invalid_recipe", message)


class DataError(EarboneError):
    def __init__(self, message: str) -> None:
        super().__init__("invalid_data", message)


def refuse_if_any(problems: list[str], remedy: str = "") -> None:
    """Report every problem at once, so that one round of mending is enough."""
    if problems:
        lines = [f"The data has {len(problems)} problem{'s' * (len(problems) > 1)}:", *problems]
        raise DataError("\n  ".join(lines) + f"\n{remedy}" * bool(remedy))


def skip_or_refuse(unusable: list[str], conflicts: list[str], *, skip: bool) -> None:
    """Rows that cannot be used may be left out if the user says so. Conflicts have to be mended."""
    if not skip:
        refuse_if_any(unusable + conflicts, "To go on without unusable rows, add --skip-unusable." * bool(unusable))
    refuse_if_any(conflicts)
    if unusable:
        say("\n  ".join([f"Leaving out {len(unusable)} rows:", *unusable]))
