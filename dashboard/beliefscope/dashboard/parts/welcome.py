"""What stands in a page's place when no run fits, or there is none at all."""

from dash import html

from beliefscope.dashboard.address import Address
from beliefscope.dashboard.api import Api
from beliefscope.dashboard.parts.states import card, empty, note
from beliefscope.dashboard.parts.wording import counted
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
    program = _FIRST_RUN.format(configure=f'\nbs.configure(endpoint="{api.endpoint}")\n' if elsewhere else "")
    return card(
        "No runs yet",
        note("Run this where Beliefscope is installed. The run appears here as it goes."),
        html.Pre(program, id="first-run"),
        note("Or bring chat transcripts that you have saved:"),
        html.Pre(f"beliefscope import runs.jsonl{f' --endpoint {api.endpoint}' if elsewhere else ''}"),
        class_name="welcome",
    )
