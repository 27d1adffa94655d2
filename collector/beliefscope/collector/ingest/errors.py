"""Why a request is refused."""


class BadRequest(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Busy(BadRequest):
    """The sender is to try again."""

    def __init__(self, message: str = "The collector is busy, and the spans were not kept.") -> None:
        super().__init__(503, message)
