"""Runs the code blocks of docs/recipes as a user would."""

import re

from support.server import ROOT, python


def blocks(page, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / "recipes" / page).read_text(encoding="utf-8"), re.S)


def run_recipe(program, endpoint, model, **env):
    """`helpdesk` can be imported, and the model clients reach `model`."""
    return python(program, endpoint, PYTHONPATH=str(ROOT / "tests" / "support" / "project"), **model.environment, **env)
