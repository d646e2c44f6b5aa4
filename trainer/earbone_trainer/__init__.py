"""Turns labelled audio into bundles: `earbone_trainer.fit("cold", "corpus/labels.csv")`."""

from earbone_trainer.api import crossval, evaluate, fit

__all__ = ["crossval", "evaluate", "fit"]
