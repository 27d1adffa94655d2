"""The erasures that were asked for."""

import time

from pydantic import TypeAdapter

from beliefscope.collector.store.sql import Sql
from beliefscope.collector.times import nanoseconds
from beliefscope.schemas.erasure import Erasure

_JOB = TypeAdapter(Erasure)
_COLUMNS = ["id", "project", "names_subject", "is_done", "body", "requested_at", "written_at"]


class ErasureJobs:
    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def write(self, job: Erasure) -> None:
        told = job.id, job.project, job.subject is not None, job.state == "done", _JOB.dump_json(job).decode()
        self._sql.insert("erasure_jobs", _COLUMNS, [(*told, nanoseconds(job.requested_at), time.time_ns())])

    def unfinished(self) -> list[Erasure]:
        """Oldest first."""
        rows = self._sql.rows("SELECT body FROM erasure_jobs FINAL WHERE NOT is_done ORDER BY requested_at")
        return [_JOB.validate_json(row[0]) for row in rows]

    def latest(self, project: str | None, job_id: str | None, limit: int) -> list[Erasure]:
        """The unfinished ones first, and then the newest."""
        query = """
            SELECT body FROM erasure_jobs FINAL
            WHERE ({project:String} = '' OR project = {project:String}) AND ({id:String} = '' OR id = {id:String})
            ORDER BY is_done, requested_at DESC LIMIT {limit:UInt32}
        """
        rows = self._sql.rows(query, project=project or "", id=job_id or "", limit=limit)
        return [_JOB.validate_json(row[0]) for row in rows]

    def delete_name(self, job: Erasure) -> None:
        """The job must have been written without it."""
        self._sql.delete_any("erasure_jobs", f"names_subject AND id = '{job.id}'")
