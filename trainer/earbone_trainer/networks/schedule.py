"""How long and how fast a network learns."""

from typing import Literal

from pydantic import Field

from earbone.parts import Part


class Schedule(Part):
    epochs: float = Field(30, gt=0)
    """An epoch draws as many examples as there are clips."""
    most_examples: int | None = Field(None, gt=0)
    """Bounds the training time on a large corpus."""
    batch_size: int = Field(32, ge=2)
    optimiser: Literal["adamw", "sgd"] = "adamw"
    """AdamW warms up and then anneals. SGD is the 2019 paper's: Nesterov momentum 0.9, and a rate
    that falls tenfold after 40% and 80% of the training, which is every 12 of its 30 epochs."""
    learning_rate: float = Field(0.002, gt=0)
    weight_decay: float = Field(0.05, ge=0)
    label_smoothing: float = Field(0.0, ge=0, lt=1)
    dropout: float = Field(0.0, ge=0, lt=1)
    """Before the head."""

    def steps(self, clips: int) -> int:
        examples = self.epochs * clips
        return max(2, round(min(examples, self.most_examples or examples) / self.batch_size))
