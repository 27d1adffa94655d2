"""What the judge made of many runs, for the end of a command's output."""

from collections import Counter
from collections.abc import Iterator

from beliefscope.schemas.report import Report
from beliefscope.schemas.text import counted, printable

_NAMED = 3


class JudgedRuns:
    def __init__(self) -> None:
        self._counts, self._dropped = Counter[str](), Counter[str]()
        self._unjudged: dict[str, list[str]] = {}

    def __bool__(self) -> bool:
        return bool(self._counts)

    def add(self, report: Report) -> None:
        if not (judge := report.judge):
            return
        state = "judged" if judge.status == "judged" else "unjudged"
        self._counts.update({state: 1, f"{state}_drifted": int(report.drifted_itself), "cleared": len(judge.cleared)})
        self._counts.update({name: getattr(judge, name) for name in ("requests", "input_tokens", "output_tokens")})
        self._counts["addressed"] += bool(judge.addressed)
        self._dropped.update(judge.dropped)
        if state == "unjudged":
            self._unjudged.setdefault(judge.reason or "", []).append(report.run_id)

    def totals(self) -> dict[str, object]:
        names = "judged", "requests", "input_tokens", "output_tokens", "cleared"
        return {name: self._counts[name] for name in names} | {"dropped": self._dropped, "unjudged": self._unjudged}

    def lines(self) -> Iterator[str]:
        counts = self._counts
        if counts["judged"]:
            tokens = counts["input_tokens"] + counts["output_tokens"]
            cost = f" and {tokens:,} tokens ({tokens // counts['judged']:,} a run)" * bool(tokens)
            requests = counted(counts["requests"], "request")
            yield f"The judge read {counted(counts['judged'], 'run')}, in {requests}{cost}."
        if self._dropped:
            reasons = "; ".join(f"{count:,} because {reason}" for reason, count in self._dropped.most_common())
            yield f"Dropped {counted(self._dropped.total(), 'finding')} of the judge's: {reasons}."
        if counts["cleared"]:
            yield f"The judge cleared {counted(counts['cleared'], 'doubtful finding')} of the rules'."
        if counts["addressed"]:
            yield f"In {counted(counts['addressed'], 'run')}, some text tried to sway the judge."
        for reason, runs in self._unjudged.items():
            named = ", ".join(runs[:_NAMED]) + f" and {len(runs) - _NAMED:,} more" * (len(runs) > _NAMED)
            yield printable(f"Not judged, because {reason}: {named}.")
        if counts["judged"] and counts["unjudged"]:
            yield (
                f"Figures mix two groups: {counts['judged_drifted']:,} of {counts['judged']:,} judged runs drifted, "
                f"and {counts['unjudged_drifted']:,} of {counts['unjudged']:,} that weren't judged."
            )
