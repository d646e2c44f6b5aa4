"""The trainer's refusals."""

from collections import defaultdict

from earbone.errors import DataError, EarboneError
from earbone.progress import say

_PLACES_SHOWN = 3


class RecipeError(EarboneError):
    def __init__(self, message: str) -> None:
        super().__init__("invalid_recipe", message)


def refuse_if_any(problems: list[str], remedy: str | None = None) -> None:
    """Report every problem at once, so that one round of mending is enough."""
    if not problems:
        return
    count = "1 problem" if len(problems) == 1 else f"{len(problems)} problems"
    message = "\n  ".join([f"The data has {count}:", *_folded(problems)])
    raise DataError(f"{message}\n{remedy}" if remedy else message)


def skip_or_refuse(unusable: list[str], conflicts: list[str], *, skip: bool) -> None:
    """Rows that cannot be used may be left out if the user says so. Conflicts have to be mended."""
    if unusable and not skip:
        refuse_if_any(unusable + conflicts, "To go on without unusable rows, add --skip-unusable.")
    refuse_if_any(conflicts)
    if unusable:
        say("\n  ".join([f"Leaving out {len(unusable)} rows:", *_folded(unusable)]))


def without_skipped(count: int) -> str:
    """For the title of figures, which skipping may have improved."""
    return f", without {count} unusable rows of the data" if count else ""


def _folded(problems: list[str]) -> list[str]:
    """A fault that repeats is said once, with its first places and a count of the rest."""
    places_by_fault = defaultdict(list)
    for problem in problems:
        place, _, fault = problem.partition(": ")
        places_by_fault[fault].append(place)
    lines = places_by_fault.pop("", [])
    for fault, places in places_by_fault.items():
        rest = f" and {len(places) - _PLACES_SHOWN} more" if len(places) > _PLACES_SHOWN else ""
        lines.append(f"{', '.join(places[:_PLACES_SHOWN])}{rest}: {fault}")
    return lines
