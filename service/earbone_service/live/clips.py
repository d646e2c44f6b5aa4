"""Saves the audio of events."""

from collections import deque
from itertools import count
from pathlib import Path

import numpy as np
import soundfile

from earbone.audio.blocks import Block

LONGEST_CLIP_S = 60

_HELD_S = LONGEST_CLIP_S + 30


class Tape:
    """The last minute and a half of a stream, as it was recorded."""

    def __init__(self) -> None:
        self._blocks: deque[tuple[float, Block]] = deque()

    def add(self, start_s: float, block: Block) -> None:
        self._blocks.append((start_s, block))
        while len(self._blocks) > 1 and self._blocks[1][0] < start_s - _HELD_S:
            self._blocks.popleft()

    def save(self, start_s: float, end_s: float, stem: Path) -> Path:
        """As WAV, under a name that is not taken. If the format changes, the clip ends there."""
        parts, form = [], None
        for from_s, block in self._blocks:
            if (part := block.between(start_s - from_s, end_s - from_s)).size:
                if (form := form or (block.sample_rate, len(part))) != (block.sample_rate, len(part)):
                    break
                parts.append(part)
        names = (stem.with_name(f"{stem.name}{f'-{n}' * (n > 1)}.wav") for n in count(1))
        path = next(name for name in names if not name.exists())
        soundfile.write(path, np.nan_to_num(np.concatenate(parts, axis=1)).T, form and form[0], "FLOAT")
        return path
