"""Turns labelled audio into bundles: `earbone_trainer.fit("cold", "corpus/labels.csv")`."""

from earbone_trainer.api import crossval, evaluate, fit
from earbone_trainer.corpus.rows import CorpusSource

__all__ = ["CorpusSource", "crossval", "evaluate", "fit"]
