"""Why a model gave no answer. No message repeats the endpoint's words, which may hold the key or the run's text."""


class Outage(Exception):
    """There is no answer for now, and the same request should be sent again, after `wait` seconds at least.

    The message completes "The endpoint ...". It is `suspect` where the request itself might be what the endpoint
    fails on. The client finds that out over several tries, and then raises Rejected.
    """

    def __init__(self, reason: str, wait: float = 0, suspect: bool = False, is_passing: bool = False) -> None:
        super().__init__(reason)
        self.wait, self.suspect = wait, suspect
        # Whether it is likely to end by itself, as a rate limit does and a wrong key doesn't.
        self.is_passing = is_passing


class Rejected(Exception):
    """The endpoint works, but this request gets no answer. The message is a clause that says why."""


class Overflow(Rejected):
    """The request is too large, and a smaller one may be answered."""


class OverBudget(Exception):
    """The request might pass the daily cap. The next day begins in `seconds`."""

    def __init__(self, seconds: float, leaves_room: bool = False) -> None:
        super().__init__("the next request might pass the daily cap")
        self.seconds = seconds
        # Whether enough is left that smaller requests are worth trying.
        self.leaves_room = leaves_room
