"""The commands that look after a store."""

from beliefscope.collector.cli.flags import AddCommand


def add_upkeep(command: AddCommand) -> None:
    pass
