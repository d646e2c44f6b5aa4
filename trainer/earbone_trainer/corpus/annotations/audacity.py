"""Audacity's label tracks."""

import re
from collections.abc import Sequence
from pathlib import Path

from earbone.spreadsheet import Record, number, read_lines
from earbone_trainer.corpus.annotations.base import Annotations, mark
from earbone_trainer.corpus.rows import Row


class Audacity(Annotations):
    @classmethod
    def is_format_of(cls, lines: Sequence[str]) -> bool:
        written = [line for line in lines if line.strip()]
        return any(re.match(r'[\d.," ]+\t[\d.," ]+(\t|$)', line) for line in written[:10])

    def _read(self, problems: list[str]) -> list[tuple[str, Record]]:
        """Without the lines that hold a frequency range, or a header."""
        lines = [(index, line) for index, line in enumerate(read_lines(self.path), start=1) if line.strip()]
        records = []
        for index, line in lines:
            cells = [cell.strip().strip('"') for cell in line.split("\t")]
            is_header = index == lines[0][0] and not re.search(r"\d", "".join(cells[:2]))
            if cells[0] != "\\" and not is_header:
                record = dict(zip(("start", "end", "text"), cells, strict=False))
                records.append((f"{self.path.name} line {index}", record))
        return records

    def recording(self, record: Record) -> Path:
        return self._recordings.beside(self.path)

    def rows(self, place: str, record: Record) -> list[Row]:
        start_s = number(record["start"])
        end_s = number(record.get("end", ""))
        return [mark(place, self.recording(record), record.get("text", ""), start_s, end_s)]
