"""Empties the caches of functions, which may hold a subject's text."""

import re
import sys


def clear_caches_of_text() -> None:
    """No route reads them out, and they are found by looking so that none is overlooked."""
    re.purge()
    for name, module in list(sys.modules.items()):
        if name.startswith(("beliefscope.collector.", "beliefscope.schemas.", "urllib.parse")):
            for each in list(vars(module).values()):
                if callable(each) and hasattr(each, "cache_clear"):
                    each.cache_clear()
