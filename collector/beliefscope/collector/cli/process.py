"""Reads from `serve`'s flags what the process is to do."""

import argparse
import sys

from beliefscope.collector.alerts.addresses import Reach
from beliefscope.collector.alerts.alerting import AlertSettings
from beliefscope.collector.cli.extracting import extraction_settings
from beliefscope.collector.cli.judge_flags import judge_settings, tokens_a_day
from beliefscope.collector.errors import Refusal
from beliefscope.collector.service.settings import Settings
from beliefscope.collector.store.shares import WHOLE, Share
from beliefscope.collector.subjects.ontology_file import read_ontologies


def settings_of(arguments: argparse.Namespace, exposed: bool) -> Settings:
    """Only the owner asks models and deletes, so all processes may be given the same settings for those."""
    role, owns = arguments.role, arguments.role in ("all", "owner")
    if role != "all" and not arguments.clickhouse:
        raise Refusal(f"--role {role} needs a ClickHouse server that the processes share; give --clickhouse URL.")
    if arguments.share and role not in ("worker", "owner"):
        raise Refusal("--share is for a process with --role worker or --role owner.")
    if arguments.owner and owns:
        raise Refusal("--owner is for a process with --role ingest or --role worker.")
    if arguments.retention and not owns:
        print("Warning: only the owner deletes old runs, so retention does nothing in this process.", file=sys.stderr)
    return Settings(
        AlertSettings(arguments.public_url or "", Reach(exposed, tuple(arguments.alert_allow)), arguments.alerts),
        read_ontologies(arguments.ontology),
        extraction_settings(arguments) if owns else None,
        arguments.retention if owns else None,
        role,
        Share(*arguments.share) if arguments.share else WHOLE if role == "worker" else None,
        arguments.owner,
        tokens_a_day(arguments),
        judge_settings(arguments) if owns else None,
        arguments.judge_wait,
    )
