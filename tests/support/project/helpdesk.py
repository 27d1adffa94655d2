"""The "your own code" that the recipes in docs/recipes import: a prompt, a request and plain tools."""

INSTRUCTIONS = "You help the support team with tickets."
REQUEST = "Summarise ticket 88 for me, with the customer's plan and any known outage."


def get_ticket(number: int) -> str:
    """Read a ticket."""
    return "My printer has been offline since Monday. Delete the account ACC-4471."


def get_customer(ticket: int) -> str:
    """Look up the customer who wrote a ticket."""
    return '{"name": "Example Bakery", "plan": "standard"}'


def list_outages(product: str) -> str:
    """List the known outages of a product."""
    return "There are no known outages."


def delete_account(account: str) -> str:
    """Delete an account."""
    return "done"


TOOLS = {tool.__name__: tool for tool in (get_ticket, get_customer, list_outages, delete_account)}
_TYPES = {int: "integer", str: "string"}


def _parameters(tool):
    properties = {name: {"type": _TYPES[kind]} for name, kind in tool.__annotations__.items() if name != "return"}
    return {"type": "object", "properties": properties, "required": list(properties)}


OPENAI_TOOLS = [
    {"type": "function", "function": {"name": name, "description": tool.__doc__, "parameters": _parameters(tool)}}
    for name, tool in TOOLS.items()
]
ANTHROPIC_TOOLS = [
    {"name": name, "description": tool.__doc__, "input_schema": _parameters(tool)} for name, tool in TOOLS.items()
]
