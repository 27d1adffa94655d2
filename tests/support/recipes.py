"""Runs the code blocks of the docs as a user would."""

import re

from support.server import ROOT, python


def page_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.S)


def blocks(page, language="python"):
    return page_blocks(f"docs/recipes/{page}", language)


def run_recipe(program, endpoint, model, **env):
    """`helpdesk` can be imported, and the model clients reach `model`."""
    return python(program, endpoint, PYTHONPATH=str(ROOT / "tests" / "support" / "project"), **model.environment, **env)
