"""Whether a recipe scores only the voice."""

from pydantic import Field

from earbone.parts import Part


class VoiceRecipe(Part):
    find: bool = False
    longest_pause_s: float = Field(0.75, ge=0, le=10)
    """A longer pause is cut out."""
    learn: bool | None = None
    """Also keep sounds like those of the clips in which Silero VAD hears no speech. By default, if there are many."""
