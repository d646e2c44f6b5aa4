"""A comparison of two versions, in words and as a table."""

from earbone_trainer.evaluation.comparison import Difference, Paired
from earbone_trainer.reporting.tables import METRIC_NAMES
from earbone_trainer.reporting.text import markdown_table, markdown_text


class Comparison(Paired):
    description: str
    versions: tuple[str, str]
    verdict: str
    better: str | None
    """The version that is clearly better by the main metric."""
    by: dict[str, dict[str, Paired]]

    @classmethod
    def of(
        cls, whole: Paired, by: dict[str, dict[str, Paired]], versions: tuple[str, str], description: str
    ) -> "Comparison":
        better = None
        verdict = "These rows give no figure to compare the versions by."
        if whole.metrics:
            name, main = next(iter(whole.metrics.items()))
            winner = main.winner(name)
            better = None if winner is None else versions[winner]
            verdict = _verdict(whole, better)
        return cls(**dict(whole), description=description, versions=versions, verdict=verdict, better=better, by=by)

    def as_text(self) -> str:
        heading = f"{self.description}: {self.clips} clips in {self.groups} groups."
        sections = [self.verdict, heading, self._table(self)]
        for column, by_value in self.by.items():
            for value, part in by_value.items():
                title = markdown_text(f"{column} {value}: {part.clips} clips in {part.groups} groups.")
                sections += [title, self._table(part)]
        return "\n\n".join(sections)

    def _table(self, part: Paired) -> str:
        rows = [["", *self.versions, "Difference (95% interval)"]]
        for name, metric in part.metrics.items():
            rows.append([METRIC_NAMES[name], f"{metric.first:.3f}", f"{metric.second:.3f}", _difference(metric)])
        return markdown_table(rows)


def _verdict(whole: Paired, better: str | None) -> str:
    name, main = next(iter(whole.metrics.items()))
    change = f"{METRIC_NAMES[name]} goes from {main.first:.3f} to {main.second:.3f}"
    if main.difference.low is None:
        return f"There are too few groups to tell which version is better: {change}, on {whole.groups}."
    if better:
        return f"{better} is better: {change}, which is more than chance explains."
    return f"Neither version is clearly better: {change}, which chance could explain."


def _difference(metric: Difference) -> str:
    value, low, high = metric.difference.value, metric.difference.low, metric.difference.high
    return f"{value:+.3f}" if low is None else f"{value:+.3f} ({low:+.3f} to {high:+.3f})"
