"""Beliefs that a model writes into its replies. docs/recipes/stated-beliefs.md gives the forms."""

from beliefscope.collector.analysis.read.stated.declaring import Misstated, StatedBeliefs, with_stated_beliefs

__all__ = ["Misstated", "StatedBeliefs", "with_stated_beliefs"]
