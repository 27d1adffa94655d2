"""Reads from `serve`'s flags what the process is to do."""

import argparse

from beliefscope.collector.alerts.addresses import Reach
from beliefscope.collector.alerts.alerting import AlertSettings
from beliefscope.collector.cli.extracting import extraction_settings
from beliefscope.collector.service.settings import Settings
from beliefscope.collector.subjects.ontology_file import read_ontologies


def settings_of(arguments: argparse.Namespace, exposed: bool) -> Settings:
    alerts = AlertSettings(arguments.public_url or "", Reach(exposed, tuple(arguments.alert_allow)), arguments.alerts)
    return Settings(alerts, read_ontologies(arguments.ontology), extraction_settings(arguments))
