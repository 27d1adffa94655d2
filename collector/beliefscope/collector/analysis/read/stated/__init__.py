"""Beliefs that a model writes into its replies. docs/recipes/stated-beliefs.md gives the forms."""

from beliefscope.collector.analysis.read.stated.declaring import with_stated_beliefs

__all__ = ["with_stated_beliefs"]
