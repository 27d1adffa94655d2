"""The `beliefscope` command: the one place that wires the parts together."""

import argparse
import gc
import importlib
import ipaddress
import os
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from beliefscope.collector.cli.access_flags import add_access
from beliefscope.collector.cli.collecting import add_store_flags
from beliefscope.collector.cli.extracting import add_extraction_flags
from beliefscope.collector.cli.flags import add_endpoint_flag, site
from beliefscope.collector.cli.judge_flags import add_judge_flags
from beliefscope.collector.cli.process_flags import add_process_flags
from beliefscope.collector.cli.replay_flags import add_replay_flags, add_rerun_flags
from beliefscope.collector.cli.upkeep_flags import add_upkeep
from beliefscope.collector.errors import Refusal
from beliefscope.schemas import __version__
from beliefscope.schemas.text import printable

_SERVER_MODULES = (
    "fastapi",
    "fastapi_offline",
    "uvicorn",
    "dash",
    "plotly",
    "prometheus_client",
    "a2wsgi",
    "dash_ag_grid",
    "dash_mantine_components",
    "rapidfuzz",
    "clickhouse_connect",
    "tqdm",
    "valkey",
)


def main(argv: Sequence[str] | None = None) -> int:
    # A long run is millions of small objects. By default, a third of its time goes on looking for cycles in them, and
    # a fifth of the imports' time. Full collections still come often enough to free what the engine's caches let go.
    gc.set_threshold(100_000, 3, 1)
    arguments = _parser().parse_args(argv)
    try:
        if arguments.command not in ("analyze", "eval", "replay", "make-test", "doctor"):
            _require_server_extra(arguments)
        # Imported only now, so that `analyze` and `--help` work in the base install, and quickly.
        command = importlib.import_module(f"{__name__}.{arguments.module}")
        code: int = command.run(arguments)
        sys.stdout.flush()
    except Refusal as refusal:
        print(*map(printable, str(refusal).split("\n")), sep="\n", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as in `beliefscope analyze ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    return code


def _require_server_extra(arguments: argparse.Namespace) -> None:
    embedded = arguments.command in ("demo", "serve") and not getattr(arguments, "clickhouse", None)
    for name in ["mcp"] if arguments.command == "mcp" else [*_SERVER_MODULES, *["chdb"] * embedded]:
        if find_spec(name) is None:
            raise Refusal(
                f"`beliefscope {arguments.command}` needs the server extra ({name} is missing); "
                "in the Beliefscope checkout, run: pip install '.[server]'"
            )


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="beliefscope", description="Find the step at which an agent's beliefs drifted, and the result that did it."
    )
    parser.add_argument("--version", action="version", version=f"beliefscope {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, module: str, summary: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        added.set_defaults(module=module)
        return added

    demo = command("demo", "demo", "Start a server and run the example agents against it.")
    demo.add_argument("--port", type=_port, help="default: 4318, or a free port if that is taken")
    demo.add_argument("--data", type=Path, metavar="DIR", help="keep the runs here; default: a temporary folder")

    serve = command("serve", "serve", "Run the collector and the dashboard on one port.")
    serve.add_argument("--host", default="127.0.0.1", help="the address to listen on; default: %(default)s")
    serve.add_argument("--port", type=_port, default=4318, help="0 picks a free one; default: %(default)s")
    serve.add_argument(
        "--grpc-port",
        type=_port_or_off,
        metavar="PORT|off",
        help="for OTLP over gRPC, on the same host (default: 4317 when --port is 4318, else off)",
    )
    add_store_flags(serve)
    add_process_flags(serve)
    add_access(command, serve)
    serve.add_argument(
        "--alerts",
        type=Path,
        metavar="FILE",
        default=os.environ.get("BELIEFSCOPE_ALERTS") or None,
        help="a TOML file of alert rules, read again when it changes; default: $BELIEFSCOPE_ALERTS",
    )
    serve.add_argument(
        "--alert-allow",
        action="append",
        default=[],
        type=_network,
        metavar="NETWORK",
        help="off loopback, let alerts call this private address or range, as in 10.2.0.0/16; repeatable",
    )
    serve.add_argument(
        "--public-url", type=site, metavar="URL", help="where people reach the dashboard, for links in alerts"
    )
    serve.add_argument(
        "--ontology",
        type=Path,
        metavar="FILE",
        default=os.environ.get("BELIEFSCOPE_ONTOLOGY") or None,
        help="a TOML file of the keys that lasting beliefs may have; default: $BELIEFSCOPE_ONTOLOGY",
    )
    add_judge_flags(serve)
    add_extraction_flags(serve)

    analyze = command("analyze", "analyze", "Print the findings for saved runs, with no server.")
    analyze.add_argument("--json", action="store_true", help="print one report a line")
    analyze.add_argument(
        "--fail-on-drift", action="store_true", help="exit with 1 if any run drifted or could not be checked"
    )
    analyze.add_argument("--junit", type=Path, metavar="FILE", help="also write JUnit XML, a test case for each run")

    replay = command("replay", "replay", "Test a finding's cause by running the agent again on its recording.")
    add_replay_flags(replay)
    make_test = command("make-test", "make_test", "Turn a stored run into a regression test for pytest.")
    add_rerun_flags(make_test)
    make_test.add_argument("--out", type=Path, metavar="PATH", help="a .py file or a folder; default: tests")
    make_test.add_argument("--force", action="store_true", help="replace a test of the same name")
    mcp = command("mcp", "mcp", "Give a coding assistant read-only tools, over MCP on standard input and output.")

    measure = command("eval", "evaluate", "Measure the engine on your own labelled runs, and list its misses.")
    measure.add_argument("runs", type=Path, metavar="RUNS", help="transcripts or spans, as for analyze")
    measure.add_argument("labels", type=Path, metavar="LABELS", help="JSON Lines with id, class and culprits")
    measure.add_argument("--json", action="store_true", help="print one JSON object")

    send = command("import", "send", "Send saved runs to a server.")
    redo = command("reanalyze", "reanalyze", "Have a server read its tuning file again and recompute its stored runs.")
    redo.add_argument("--project", help="only this project's runs; default: all")
    redo.add_argument("--agent", metavar="NAME", help="only this agent's runs; default: all")

    export = command("export", "subject", "Print everything that a server holds about a subject, as JSON.")
    erase = command("erase", "subject", "Have a server remove everything about a subject, for good.")
    erase.add_argument("--yes", action="store_true", help="don't ask first")
    erase.add_argument("--no-wait", action="store_true", help="return once the erasure is queued")

    erasures = command("erasures", "subject", "List a server's erasures, and how far each is.")
    erasures.add_argument("--project", help="only this project's; default: all")

    add_upkeep(command)

    for each in (export, erase):
        each.add_argument("subject", metavar="SUBJECT", help="the user or entity, as the runs name it")
    for each in (replay, make_test, mcp):
        each.add_argument("--project", help="default: $BELIEFSCOPE_PROJECT, or any")
    for each in (send, redo, export, erase, erasures, replay, make_test, mcp):
        add_endpoint_flag(each)
    for each in (analyze, measure, send, export, erase):
        each.add_argument("--project", help="default: $BELIEFSCOPE_PROJECT, or 'default'")
    for each in (analyze, measure):
        add_judge_flags(each, batch=True)
    for each in (analyze, send):
        each.add_argument(
            "files",
            nargs="+",
            type=Path,
            metavar="FILE",
            help="chat transcripts or OTLP spans, as JSON; a folder of them; or - for standard input",
        )
        each.add_argument("--agent", metavar="NAME", help="the agent of the runs that name none; default: 'imported'")
    for each in (serve, analyze, measure, replay, make_test):
        each.add_argument(
            "--tuning",
            type=Path,
            metavar="FILE",
            default=os.environ.get("BELIEFSCOPE_TUNING") or None,
            help="a TOML file of ignored keys, trusted sources and thresholds; default: $BELIEFSCOPE_TUNING",
        )
        each.add_argument("--semantic", action="store_true", help="judge text beliefs with local models")
    return parser


def _network(text: str) -> object:
    try:
        return ipaddress.ip_network(text, strict=False)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is no IP address or range") from None


def _port_or_off(text: str) -> int | str:
    return text if text == "off" else _port(text)


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 0 to 65535")
    return int(text)
