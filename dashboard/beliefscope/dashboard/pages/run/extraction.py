"""How far a language model has got with the run, what went wrong, and its leads."""

from dash import html

from beliefscope.dashboard.parts.badges import badge
from beliefscope.dashboard.parts.states import Content
from beliefscope.schemas.paths import run_link
from beliefscope.schemas.text import counted, preview
from beliefscope.schemas.views import Extraction, Timeline

_LISTED = 3


def extraction_notices(timeline: Timeline) -> list[list[Content]]:
    run, extraction = timeline.run, timeline.extraction
    if extraction is None or not (extraction.extracted or extraction.failed or extraction.waiting):
        return []
    is_amiss = bool(extraction.failed or extraction.trouble)
    label = badge("extraction incomplete", "warning") if is_amiss else badge("extracted")
    notices: list[list[Content]] = [[label, " ", html.Span(" ".join(_progress(extraction)), id="extraction")]]
    for lead in extraction.leads[:_LISTED]:
        step = html.A(lead.summary, href=run_link(run.run_id, run.project, step=lead.step))
        notices.append([badge("lead", "warning"), " ", step, " It rests on the model's reading, so it is no finding."])
    return notices


def _progress(extraction: Extraction) -> list[str]:
    steps = counted(extraction.extracted + extraction.failed + extraction.waiting, "step")
    said = [f"{preview(', '.join(extraction.models)) or 'The model'} has read {extraction.extracted:,} of {steps}."]
    if extraction.dropped:
        said.append(f"Dropped as not borne out by the text: {counted(extraction.dropped, 'belief')}.")
    if extraction.cut:
        said.append(f"It saw only part of {counted(extraction.cut, 'long step')}.")
    if extraction.failures:
        first = extraction.failures[0]
        said.append(f"{counted(extraction.failed, 'step')} failed; at step {first.step}, {first.reason}.")
    said += [extraction.trouble] if extraction.trouble else []
    return said + ["The derived timeline and the verdict don't depend on it."] * bool(
        extraction.failed or extraction.trouble
    )
