"""The tools as an MCP server."""

import functools
import inspect
from collections.abc import Callable

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from beliefscope.collector.assistant.replies import NOTICE, untrusted
from beliefscope.collector.assistant.tools import Get, Tools, Unanswered
from beliefscope.schemas import __version__

_READ_ONLY = ToolAnnotations(read_only_hint=True, destructive_hint=False, idempotent_hint=True, open_world_hint=False)
_INSTRUCTIONS = (
    "Beliefscope records AI agents' runs, and finds the step at which a belief drifted and the tool result that did "
    "it. Begin with list_recurring_causes, then explain_run on a run that it names. In a shell, `beliefscope replay` "
    "tests a cause and `beliefscope make-test` turns a run into a regression test."
)


def create_server(get: Get) -> MCPServer:
    server = MCPServer(
        "beliefscope", instructions=f"{_INSTRUCTIONS} {NOTICE}", version=__version__, log_level="WARNING"
    )
    tools = Tools(get)
    for tool in (tools.list_recurring_causes, tools.explain_run, tools.read_belief_history):
        about = " ".join(f"{inspect.getdoc(tool)} {NOTICE}".split())
        server.tool(description=about, annotations=_READ_ONLY, structured_output=False)(_explaining(tool))
    return server


def _explaining(tool: Callable[..., str]) -> Callable[..., str]:
    @functools.wraps(tool)
    def call(**arguments: object) -> str:
        try:
            return tool(**arguments)
        except Unanswered as error:
            raise ToolError(untrusted(str(error))) from None

    return call
