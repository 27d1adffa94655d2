"""`beliefscope reanalyze`."""

import argparse
import sys
import time

from tqdm import tqdm

from beliefscope.collector.cli.remote import connect
from beliefscope.collector.errors import Refusal
from beliefscope.schemas.text import counted
from beliefscope.sdk._client import ApiError


def run(arguments: argparse.Namespace) -> int:
    client, own_project = connect(arguments.endpoint, "reanalysed", for_all_projects=True)
    among = arguments.project, arguments.agent
    try:
        before = client.start_reanalysis(*among)
        total = before["runs"]
        if own_project:
            print("The tuning file is not read again, since that needs an admin of all projects.", file=sys.stderr)
        with tqdm(total=total, desc="Reanalysing", unit="run", mininterval=0.1 if sys.stderr.isatty() else 30) as bar:
            while (now := client.reanalysis(*among))["waiting"]:
                bar.update(max(total - now["waiting"] - bar.n, 0))
                time.sleep(0.3)
            bar.update(total - bar.n)
    except ApiError as error:
        raise Refusal(str(error)) from None
    if not total and any(among):
        but = "No" if own_project else "The tuning file was read again, but no"
        raise Refusal(f"{but} stored run is of that project and agent.")
    print(f"Reanalysed {counted(total, 'run')}: {now['drifted']:,} drifted, and {before['drifted']:,} had before.")
    return 0
