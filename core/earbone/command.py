"""What the `earbone` and `earbone-train` commands have in common."""

import errno
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import earbone
from earbone.errors import EarboneError

ModelsOption = Annotated[
    Path,
    typer.Option(
        "--models",
        envvar="EARBONE_MODELS",
        metavar="DIR",
        file_okay=False,
        help="Your bundles. The shipped ones are always there too.",
    ),
]
DEFAULT_MODELS = Path("models")
Task = Annotated[str, typer.Argument(metavar="TASK")]
VersionOption = Annotated[str | None, typer.Option("--version", help="By default the active one.")]
THRESHOLD_HELP = "From 0 to 1. By default the bundle's own. For one class of many, give LABEL=NUMBER, and repeat it."
ThresholdOption = Annotated[list[str] | None, typer.Option("--threshold", metavar="T", help=THRESHOLD_HELP)]


def _print_release(wanted: bool) -> None:
    if wanted:
        print(f"earbone {earbone.__version__}")
        raise typer.Exit


def _common_options(
    _: Annotated[bool, typer.Option("--version", callback=_print_release, help="Print Earbone's version.")] = False,
) -> None:
    pass


class Command(typer.Typer):
    """Shows our own errors as one message, with no traceback."""

    def __init__(self, description: str) -> None:
        super().__init__(
            help=description,
            no_args_is_help=True,
            add_completion=False,
            pretty_exceptions_enable=False,
            rich_markup_mode=None,
        )
        self.callback()(_common_options)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().__call__(*args, **kwargs)
        except EarboneError as error:
            sys.exit(f"Error: {error}")
        except OSError as error:
            if error.filename:
                sys.exit(f"Error: {error.filename}: {error.strerror}.")
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                sys.exit(f"Error: {error.strerror}. Make room, and run the command again.")
            raise
