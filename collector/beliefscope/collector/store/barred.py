"""What has been erased, or is being erased, as this process knows it: by digests alone."""

import hashlib

from beliefscope.collector.store.rows import RunKey


class Barred:
    """Each digest bars what began before its time. Nothing lifts those that are `held` for an erasure under way."""

    def __init__(self) -> None:
        self.settled: dict[str, int] = {}
        self.held: dict[str, int] = {}

    def before(self, project: str, kind: str, name: str) -> int:
        """Return 0 for what isn't barred."""
        digest = tombstone_of(project, kind, name)
        return max(self.held.get(digest, 0), self.settled.get(digest, 0))

    def covers(self, run: RunKey) -> bool:
        return bool(self.before(run.project, "run", run.run_id))


def tombstone_of(project: str, kind: str, name: str) -> str:
    return hashlib.sha256(f"{len(project)} {project} {kind} {name}".encode()).hexdigest()[:32]
