"""Which runs a query is about, as SQL whose every value is a parameter."""

from dataclasses import asdict, dataclass, replace

from beliefscope.schemas.statistics import NO_CAUSE

MAX_SEARCH_WORDS = 16

# The digests of the analysed runs, as `v`.
DIGESTS = "verdicts AS v FINAL"
ANALYSED = "v.measures_version > 0 AND (v.drifted IS NOT NULL OR v.unchecked != '')"
JUDGED = "v.judge_status = 'judged'"
# A row for each hand-over that drifted and each run that led to it. A plain pass finds the few, since FINAL costs more.
HANDED_OVER = """(
    SELECT d.project AS project, parent AS run_id, d.score AS score FROM verdicts AS d FINAL
    ARRAY JOIN d.handed_by AS parent WHERE d.run_id IN (SELECT run_id FROM verdicts WHERE notEmpty(handed_by))
) AS o"""


_IDENTITY = ("project", "agent", "version", "subject")


@dataclass(frozen=True, slots=True)
class RunFilter:
    """Times are Unix nanoseconds. `kind`, `cause` and `belief` must fit one and the same finding.

    `judge` is `judged` for the runs that the judge has read in full, `unjudged` for all others, or why it hasn't.
    """

    project: str | None = None
    agent: str | None = None
    version: str | None = None
    subject: str | None = None
    since: int | None = None
    until: int | None = None
    drifted: bool | None = None
    failed: bool | None = None
    kind: str | None = None
    cause: str | None = None
    belief: str | None = None
    tool: str | None = None
    words: tuple[str, ...] = ()
    imported: bool | None = None
    unchecked: bool | None = None
    judge: str | None = None

    @property
    def parameters(self) -> dict[str, object]:
        given = {name: value for name, value in asdict(self).items() if value is not None and name != "words"}
        given |= {"cause": ""} if self.cause == NO_CAUSE else {}
        return given | {f"word{at}": word for at, word in enumerate(self.words)}

    @property
    def timeless(self) -> "RunFilter":
        return replace(self, since=None, until=None)

    @property
    def unsearched(self) -> "RunFilter":
        """A search reads every run's beliefs, which costs ten times as much as any other filter."""
        return replace(self, words=())

    @property
    def of_any_finding(self) -> "RunFilter":
        return replace(self, drifted=None, kind=None, cause=None, belief=None)

    def on_identity(self, **columns: str) -> str:
        """`columns` has the expression for each of project, agent, version, subject and `started`."""
        terms = [f"{columns[name]} = {{{name}:String}}" for name in _IDENTITY if getattr(self, name) is not None]
        return _all([*terms, self.on_time(columns["started"])])

    def on_time(self, started: str = "toUnixTimestamp64Nano(v.started_at)") -> str:
        since = [] if self.since is None else [f"{started} >= {{since:Int64}}"]
        return _all(since + ([] if self.until is None else [f"{started} < {{until:Int64}}"]))

    def on_finding(self) -> str:
        """About a finding named `f`."""
        return _all(
            ["f.kind = {kind:String}"] * (self.kind is not None)
            + ["f.tool = {cause:String}"] * (self.cause is not None)
            + ["(f.belief = {belief:String} OR f.pattern = {belief:String})"] * (self.belief is not None)
        )

    def on_analysis(self) -> str:
        """What only an analysed run can fit."""
        by_verdict = {True: f"(v.drifted OR {HANDOVER_DRIFTED})", False: f"NOT v.drifted AND NOT {HANDOVER_DRIFTED}"}
        terms = [] if self.drifted is None else [by_verdict[self.drifted]]
        terms += ["(v.unchecked != '') = {unchecked:Bool}"] * (self.unchecked is not None)
        terms += ["(v.fault != '') = {failed:Bool}"] * (self.failed is not None)
        terms += ["v.imported = {imported:Bool}"] * (self.imported is not None)
        if self.judge is not None:
            groups = {"judged": JUDGED, "unjudged": f"NOT {JUDGED}"}
            terms.append(groups.get(self.judge, "v.judge_reason = {judge:String}"))
        if (finding := self.on_finding()) != "1":
            terms.append(f"arrayExists(f -> {finding}, v.findings)")
        if self.tool is not None:
            terms.append("position(v.kinds_and_tools, concat('t', hex({tool:String}), ' ')) > 0")
        if self.words:
            in_line = _all([f"position(line, {{word{at}:String}}) > 0" for at in range(len(self.words))])
            terms.append(f"arrayExists(line -> {in_line}, v.beliefs)")
        return _all(terms)

    def on_digests(self) -> str:
        columns = {name: f"v.{name}" for name in _IDENTITY}
        identity = self.on_identity(**columns, started="toUnixTimestamp64Nano(v.started_at)")
        return _all([ANALYSED, identity, self.on_analysis()])


def key_of(table: str) -> str:
    """A run's key as two numbers, which are quicker to join and count by than two strings.

    A project's half is a hash that can't be made to collide, so no choice of run id reaches into another project.
    """
    return f"(sipHash64({table}.project), cityHash64({table}.run_id))"


HANDOVER_DRIFTED = f"({key_of('v')} IN (SELECT {key_of('o')} FROM {HANDED_OVER}))"


def _all(terms: list[str]) -> str:
    return " AND ".join(term for term in terms if term != "1") or "1"
