"""Which files in a folder are taken for recordings. How one is read never depends on its name."""

from collections.abc import Iterable

AUDIO_SUFFIXES = {
    *(".wav", ".wave", ".bwf", ".rf64", ".w64", ".flac", ".aif", ".aiff", ".aifc", ".caf", ".au", ".wv"),
    *(".mp3", ".aac", ".m4a", ".mp4", ".ogg", ".oga", ".opus", ".webm", ".mka", ".ts", ".amr", ".wma"),
}


def is_hidden(parts: Iterable[str]) -> bool:
    """Among hidden files are the `._` twins that macOS leaves."""
    return any(part.startswith((".", "__MACOSX")) for part in parts)
