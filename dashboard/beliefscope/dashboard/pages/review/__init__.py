"""The review queue."""

from beliefscope.dashboard.pages.review.queue import PAGE

__all__ = ["PAGE"]
