"""Whether a run's verdict has seen all of its spans, as SQL."""

from typing import Final

# As `Verdict.covers`. A run with no verdict has zeros.
UNCOVERED: Final = "(v.through < h.received OR v.arrivals BETWEEN 1 AND h.its_arrivals - 1)"


def against_verdicts(runs: str = "1") -> str:
    """A FROM clause of each head `h` with its verdict `v`. `runs` is a condition on `run_id`."""
    return f"""
        FROM (
            SELECT project, run_id, max(received_at) AS received, sum(arrivals) AS its_arrivals,
                   max(subject).2 AS its_subject, max(steps) AS its_steps
            FROM run_heads WHERE {runs} GROUP BY project, run_id
        ) AS h
        LEFT JOIN (
            SELECT project, run_id, engine_version, measures_version, through, arrivals, is_detailed
            FROM verdicts FINAL WHERE {runs}
        ) AS v ON h.project = v.project AND h.run_id = v.run_id
    """
