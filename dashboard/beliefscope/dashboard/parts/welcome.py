"""What stands in a page's place when no run fits, or there is no run or subject at all."""

import shlex

from dash import html

from beliefscope.dashboard.address import Address
from beliefscope.dashboard.api import Api
from beliefscope.dashboard.parts.states import card, empty, note
from beliefscope.schemas.text import counted
from beliefscope.sdk._settings import DEFAULT_ENDPOINT

_FIRST_RUN = """from beliefscope import sdk as bs
{configure}
@bs.tool
def get_policy(region):
    return {{"window_days": 30}}

@bs.agent
def refund(request):
    return get_policy("EU")["window_days"]

refund("How long do I have to return an order?")"""
_FIRST_SUBJECT = """from beliefscope import sdk as bs
{configure}
@bs.agent(subject="customer-42")
def support(request):
    bs.believe("preferences.language", "German", lasting=True)

support("Please write to me in German.")"""


def no_runs(api: Api, address: Address) -> html.Section:
    if waiting := api.runs(address.api_filters, limit=1).total:
        listed = html.A("the list", href=address.elsewhere("/runs"))
        return card(
            None, empty(f"Analysing {counted(waiting, 'run')}", "Until that is done, they are in ", listed, ".")
        )
    if address.filters and api.runs({}, limit=1).total:
        return card(
            None, empty("No run matches", "Widen the filters, or ", html.A("clear them", href=address.path), ".")
        )
    elsewhere = api.endpoint != DEFAULT_ENDPOINT
    return card(
        "No runs yet",
        note("Run this where Beliefscope is installed. The run appears here as it goes."),
        _key_needed(api),
        html.Pre(_program(_FIRST_RUN, api), id="first-run"),
        note("Or bring chat transcripts that you have saved:"),
        html.Pre(f"beliefscope import runs.jsonl{f' --endpoint {api.endpoint}' if elsewhere else ''}"),
        class_name="welcome",
    )


def no_subjects(api: Api) -> html.Section:
    return card(
        "No subjects yet",
        note(
            "A subject is the user or thing that a run is about. Name one, and mark the beliefs that outlive the run:"
        ),
        _key_needed(api),
        html.Pre(_program(_FIRST_SUBJECT, api), id="first-subject"),
        note("Any agent then reads them with ", html.Code('bs.recall("customer-42")'), "."),
        class_name="welcome",
    )


def _key_needed(api: Api) -> html.P | None:
    if api.key is None:
        return None
    project = f" --project {shlex.quote(api.key.project)}" if api.key.project else ""
    made = html.Code(f"beliefscope keys create --role ingest{project}")
    return note("First set ", html.Code("BELIEFSCOPE_API_KEY"), " to a key from ", made, ".")


def _program(template: str, api: Api) -> str:
    elsewhere = api.endpoint != DEFAULT_ENDPOINT
    return template.format(configure=f'\nbs.configure(endpoint="{api.endpoint}")\n' if elsewhere else "")
