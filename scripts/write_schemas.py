"""Rewrites the published JSON Schemas after a change to the model."""

from pathlib import Path

from beliefscope.collector.runs.json_schemas import json_schemas

FOLDER = Path(__file__).resolve().parents[1] / "schemas" / "beliefscope" / "schemas" / "json"

if __name__ == "__main__":
    for name, text in json_schemas().items():
        (FOLDER / name).write_text(text, encoding="utf-8")
