"""One run: its verdict, its timeline, and tabs about the selected step."""

from beliefscope.dashboard.pages.run.frame import PAGE

__all__ = ["PAGE"]
