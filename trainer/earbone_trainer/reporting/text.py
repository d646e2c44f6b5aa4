"""Paragraphs and tables, and their Markdown, which the terminal shows too."""

import re
from collections.abc import Iterable, Mapping, Sequence

from earbone.bundle.manifest import Metric

Block = str | list[list[str]]
"""A paragraph, or a table under its header."""


def markdown_text(words: str) -> str:
    """A label or a name, so that Markdown shows it as it is."""
    return re.sub(r"([\\`*\[\]<>|&!#]|\b_|_\b)", r"\\\1", " ".join(words.split()))


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    header, *body = rows
    ruled = [header, ["-" * width for width in widths], *body]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in ruled)


def markdown(blocks: Iterable[Block]) -> str:
    texts = []
    for block in blocks:
        if isinstance(block, str):
            texts.append(markdown_text(block))
        else:
            texts.append(markdown_table([[*map(markdown_text, row)] for row in block]))
    return "\n\n".join(texts)


def metric_text(metric: Metric | None) -> str:
    if metric is None:
        return "-"
    if metric.low is None:
        return f"{metric.value:.3f}"
    return f"{metric.value:.3f} ({metric.low:.2f} to {metric.high:.2f})"


def range_text(thresholds: Sequence[float]) -> str:
    lowest, highest = min(thresholds), max(thresholds)
    return f"{lowest:g}" if lowest == highest else f"{lowest:g} to {highest:g}"


def thresholds_text(by_class: Mapping[str, Sequence[float]]) -> str:
    return range_text([threshold for own in by_class.values() for threshold in own])
