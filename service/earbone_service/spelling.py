"""A name that nothing reads is ignored, so a misspelt one would leave its default in force without a word."""

from collections.abc import Collection
from difflib import get_close_matches

from earbone.errors import ParameterError

_LEAST_LIKENESS = 0.8
_MOST_NAMES = 64  # a query can hold thousands, and each takes time


def refuse_misspelt(given: Collection[str], known: Collection[str], prefix: str = "") -> None:
    """Names that are unlike the known ones pass, since proxies and programs add their own. A prefix is no likeness."""
    unused = {name.removeprefix(prefix).casefold(): name for name in known if name not in given}
    for name in sorted(set(given) - set(known))[:_MOST_NAMES]:
        if meant := get_close_matches(name.removeprefix(prefix).casefold(), unused, 1, _LEAST_LIKENESS):
            raise ParameterError("invalid_parameter", f"Nothing reads '{name}'. Did you mean '{unused[meant[0]]}'?")
