"""Saves the audio of events."""

from collections import deque
from pathlib import Path

import numpy as np

from earbone.audio.blocks import Block
from earbone.progress import say
from earbone_service.storage.clips import write_clip
from earbone_service.timeline.clock import iso

LONGEST_CLIP_S = 60

_HELD_S = LONGEST_CLIP_S + 30


class RingBuffer:
    """The last minute and a half of a stream, as it was recorded."""

    def __init__(self) -> None:
        self._blocks: deque[tuple[float, Block]] = deque()

    def add(self, start_s: float, block: Block) -> None:
        self._blocks.append((start_s, block))
        while len(self._blocks) > 1 and self._blocks[1][0] < start_s - _HELD_S:
            self._blocks.popleft()

    def between(self, start_s: float, end_s: float) -> Block:
        """If the format changes, it ends there."""
        parts: list[Block] = []
        for from_s, block in self._blocks:
            part = Block(block.between(start_s - from_s, end_s - from_s), block.sample_rate)
            if not part.samples.size:
                continue
            if parts and part.form != parts[0].form:
                break
            parts.append(part)
        return Block(np.concatenate([part.samples for part in parts], axis=1), parts[0].sample_rate)


def save_clip(buffer: RingBuffer, start_s: float, end_s: float, stem: Path) -> str | None:
    """As WAV, under a name that is not taken. A failure such as a full disk must not end the listening."""
    try:
        clip = buffer.between(start_s, end_s)
        path = _free_name(stem)
        write_clip(path, clip)
    except (OSError, RuntimeError, ValueError) as error:
        say(f"Cannot save {stem}: {error}")
        return None
    return str(path)


def clip_stem(task: str, start: float) -> str:
    """Such as orca_20240501T063000Z."""
    to_the_second = iso(start)[:19]
    return f"{task}_{to_the_second.replace('-', '').replace(':', '')}Z"


def _free_name(stem: Path) -> Path:
    path = stem.with_name(f"{stem.name}.wav")
    number = 1
    while path.exists():
        number += 1
        path = stem.with_name(f"{stem.name}-{number}.wav")
    return path
