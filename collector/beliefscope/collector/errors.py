"""Errors whose message is one sentence for the user."""


class Refusal(Exception):
    """A command can't go on."""


class StoreUnavailable(Exception):
    """ClickHouse didn't answer, or couldn't do what was asked."""
