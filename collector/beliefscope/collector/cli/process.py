"""Reads from `serve`'s flags what the process is to do."""

import argparse
import sys

from beliefscope.collector.alerts.addresses import Reach
from beliefscope.collector.alerts.alerting import AlertSettings
from beliefscope.collector.alerts.rulebook import rules_in
from beliefscope.collector.cli.extracting import extraction_settings
from beliefscope.collector.cli.judge_flags import judge_settings, tokens_a_day
from beliefscope.collector.errors import Refusal
from beliefscope.collector.pipeline import MEMORY
from beliefscope.collector.service.settings import Settings
from beliefscope.collector.subjects.ontology_file import read_ontologies


def settings_of(arguments: argparse.Namespace, exposed: bool, advertised: str) -> Settings:
    """An ingest process asks no model and deletes nothing, so all processes may be given the same settings."""
    role, is_ingest = arguments.role, arguments.role == "ingest"
    if role != "all" and not arguments.queue:
        raise Refusal(f"--role {role} is for a fleet, which needs a Valkey or Redis server; give --queue URL.")
    if arguments.queue and not arguments.clickhouse:
        raise Refusal("--queue is for a fleet, which needs a ClickHouse server to share; give --clickhouse URL.")
    if arguments.retention and is_ingest:
        print("Warning: only a worker deletes old runs, so retention does nothing in this process.", file=sys.stderr)
    # A worker may become the leader long after its start, when the file has a typo.
    reach, earlier = Reach(exposed, tuple(arguments.alert_allow)), None
    if arguments.queue and not is_ingest:
        earlier = rules_in(arguments.alerts)
    return Settings(
        AlertSettings(arguments.public_url or "", reach, arguments.alerts, earlier),
        read_ontologies(arguments.ontology),
        None if is_ingest else extraction_settings(arguments),
        None if is_ingest else arguments.retention,
        "worker" if arguments.queue and not is_ingest else role,
        arguments.queue,
        advertised,
        tokens_a_day(arguments),
        None if is_ingest else judge_settings(arguments),
        arguments.judge_wait,
        arguments.analysis_processes,
        arguments.analysis_memory or MEMORY,
    )
