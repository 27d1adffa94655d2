"""`beliefscope move`."""

import argparse
from contextlib import closing

from beliefscope.collector.cli.collecting import data_folder
from beliefscope.collector.cli.restore import copy
from beliefscope.collector.errors import Refusal
from beliefscope.collector.store import Store, open_server
from beliefscope.collector.upkeep.filling import refuse_if_half_filled
from beliefscope.collector.upkeep.twin import open_twin
from beliefscope.schemas.text import printable


def run(arguments: argparse.Namespace) -> int:
    if not arguments.clickhouse:
        raise Refusal("Say where to move the store, with --clickhouse URL or BELIEFSCOPE_CLICKHOUSE.")
    folder = data_folder(arguments)
    with open_twin(folder) as source:
        refuse_if_half_filled(Store(source))
        with closing(open_server(arguments.clickhouse, arguments.cluster)) as target:
            held = copy(source, target)
    print(f"Moved {held}, and every table's count agrees. Now serve with --clickhouse in place of --data.")
    print(f"{printable(str(folder))} is as it was. Delete it when you are content, since erasures won't reach it.")
    return 0
