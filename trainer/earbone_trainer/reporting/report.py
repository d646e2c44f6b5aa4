"""The HTML report: one file that needs nothing else."""

import base64
import math
from collections.abc import Callable, Sequence
from html import escape

from earbone.bundle.manifest import Evaluation
from earbone.result import Notice
from earbone_trainer.corpus.clips import Item
from earbone_trainer.evaluation.metrics import measure_of, rows_by
from earbone_trainer.evaluation.predictions import Predictions
from earbone_trainer.evaluation.slices import Measurement
from earbone_trainer.reporting.plots import plots, threshold_plots
from earbone_trainer.reporting.tables import METRIC_NAMES, blocks_of

_MOST_GROUPS = 300
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2a30; max-width: 70rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; display: block; overflow-x: auto }
table + table { margin-top: 1.5rem }
th, td { padding: .25rem 1.2rem .25rem 0; text-align: left; border-bottom: 1px solid #dde3e6; white-space: nowrap }
.notice { background: #fff4d6; padding: .6rem 1rem; border-radius: 4px }
img { width: 22rem; max-width: 100% }
"""


def _table(rows: Sequence[Sequence[str]]) -> str:
    def line(row: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"

    body = "".join(line(row, "td") for row in rows[1:])
    return f"<table><thead>{line(rows[0], 'th')}</thead><tbody>{body}</tbody></table>"


def _breakdown(title: str, predictions: Predictions[Item], key: Callable[[Item], str | None]) -> str:
    members = rows_by(predictions.clips, key)
    if not members:
        return ""
    largest = sorted(members, key=lambda name: len(members[name]), reverse=True)[:_MOST_GROUPS]
    measure = measure_of(predictions)
    rows = []
    for name in sorted(largest):
        metrics = measure(members[name])
        cells = ["-" if math.isnan(value) else f"{value:.3f}" for value in metrics.values()]
        rows.append([name, str(len(members[name])), *cells])
    columns = [title.capitalize(), "Clips", *(METRIC_NAMES[name] for name in metrics)]
    note = f"<p>The largest {len(largest)} of {len(members)}.</p>" if len(members) > len(largest) else ""
    return f"<h2>By {title}</h2>{note}{_table([columns, *rows])}"


def _results(evaluation: Evaluation) -> str:
    blocks = blocks_of(evaluation)
    return "".join(f"<p>{escape(block)}</p>" if isinstance(block, str) else _table(block) for block in blocks)


def html_report(
    title: str,
    notices: Sequence[Notice],
    predictions: Predictions[Item],
    evaluations: Sequence[Evaluation],
    findings: Sequence[str] = (),
) -> str:
    """The plots and breakdowns are of `predictions`, whose evaluation comes first."""
    first = evaluations[0]
    drawn = list(plots(predictions))
    if isinstance(first, Measurement) and first.recordings:
        drawn = [*threshold_plots(first.recordings), *drawn]
    images = [
        f'<img alt="{escape(name)}" src="data:image/svg+xml;base64,{base64.b64encode(image).decode()}">'
        for name, image in drawn
    ]
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escape(title)}</title><style>{_STYLE}</style><h1>{escape(title)}</h1>",
        *(f'<p class="notice">{escape(notice.message)}</p>' for notice in notices),
        *(f"<p>{escape(finding)}</p>" for finding in findings),
        "<h2>Results</h2>",
        *map(_results, evaluations),
        f"<p>In brackets are 95% intervals. What follows is of: {escape(first.description)}.</p>",
        *images,
        _breakdown("cohort", predictions, lambda clip: clip.row.cohort),
        _breakdown("group", predictions, lambda clip: clip.row.group),
    ]
    return "\n".join(parts) + "\n</html>\n"
