"""Writes reference.md from the code. A test fails while it is out of date.

python docs/make_reference.py
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from typer.main import get_command

from earbone.bundle.store import Store
from earbone_service import cli as service_cli
from earbone_service.api.server import create_app
from earbone_service.api.settings import Settings
from earbone_service.api.stream import StreamQuery
from earbone_trainer import cli as trainer_cli

PAGE = Path(__file__).with_name("reference.md")


def commands() -> dict[str, Any]:
    def leaves(name: str, command: Any) -> Iterator[tuple[str, Any]]:
        for word, inner in getattr(command, "commands", {}).items():
            yield from leaves(f"{name} {word}", inner)
        if not hasattr(command, "commands"):
            yield name, command

    programs = {"earbone": service_cli.app, "earbone-train": trainer_cli.app}
    return dict(leaf for name, app in programs.items() for leaf in leaves(name, get_command(app)))


def table(rows: list[tuple[str, object, str | None]]) -> str:
    """Of each name, its default and its meaning."""
    lines = [
        f"| `{name}` | {'' if default is None or default is False else default} | {meaning or ''} |"
        for name, default, meaning in rows
    ]
    return "\n".join(["| | Default | |", "| --- | --- | --- |", *lines]) if rows else ""


def command_sections() -> Iterator[str]:
    for name, command in commands().items():
        arguments = [part.metavar for part in command.params if part.param_type_name == "argument"]
        rows = []
        for part in command.params:
            words = [*part.opts * (part.param_type_name == "option"), part.metavar]
            meaning = [part.help, part.envvar and f"Or `{part.envvar}`."]
            if part.help or part.metavar not in arguments:
                default = "Required" if part.required else part.default
                rows.append((" ".join(filter(None, words)), default, " ".join(filter(None, meaning))))
        yield from (f"### `{' '.join([name, *arguments])}`", command.help, table(rows))


def route_sections() -> Iterator[str]:
    for path, methods in create_app(Store(), Settings.model_construct()).openapi()["paths"].items():
        for method, route in methods.items():
            query = [part for part in route.get("parameters", []) if part["in"] == "query"]
            yield f"### `{method.upper()} {path}`"
            yield f"{route['summary']}\n\nStatuses: {', '.join(sorted(route['responses']))}."
            yield table([(part["name"], part["schema"].get("default"), part.get("description")) for part in query])
    yield from ("### `WS /stream/{task}`", "[PCM in, window scores and events out](live.md#the-websocket)")
    yield table(fields(StreamQuery))


def fields(model: Any) -> list[tuple[str, object, str | None]]:
    return [
        (
            name,
            "Required" if field.is_required() else None if field.default_factory else field.default,
            field.description,
        )
        for name, field in model.model_fields.items()
    ]


def reference() -> str:
    settings = [(f"EARBONE_{name.upper()}", *rest) for name, *rest in fields(Settings)]
    sections = [
        "# Reference",
        "`python docs/make_reference.py` writes this page from the code. `/openapi.json` has the full schema.",
        *("## Commands", *command_sections()),
        *("## Routes", *route_sections()),
        *("## The service's settings", "These come from the environment.", table(settings)),
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
