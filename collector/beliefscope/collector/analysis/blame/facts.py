"""The finding about a fact that the agent gave in words."""

from beliefscope.collector.analysis.blame.attribution import Blame
from beliefscope.collector.analysis.blame.suspicion import Suspicion, shown
from beliefscope.collector.analysis.ledger.events import Action, Reasoning, Summary
from beliefscope.collector.analysis.ledger.facts import Fact
from beliefscope.schemas.belief import Json
from beliefscope.schemas.report import Cause


def of_fact(
    kind: str, fact: Fact, score: float, but: str, cause: Cause | None, right: Json = None, against: Cause | None = None
) -> Suspicion:
    """Mark the fact as contradicted by the cause, or by `against`. `but` ends the sentence that tells of it."""
    if kind == "unsupported":
        fact.stands("assumed", cause)
    else:
        fact.stands("contradicted", against or cause)
    if isinstance(fact.made_in, Summary):
        did = "the summary said"
    elif isinstance(fact.made_in, Reasoning) or fact.message.private:
        did = "the agent reasoned"
    else:
        did = (
            f"the agent called {fact.made_in.call.tool} with" if isinstance(fact.made_in, Action) else "the agent said"
        )
    summary = f"At step {fact.step}, {did} {shown(_excerpt(fact), 130)}, {but}."
    return Suspicion(
        kind,
        fact.kept(),
        fact.belief,
        "derived",
        right,
        fact.value,
        score,
        summary,
        Blame(cause, [against] if against else []),
        right=right,
    )


def _excerpt(fact: Fact) -> str:
    """The words around the value, without their markup."""
    text = " ".join(fact.statement.text.replace("*", "").split()).strip("-#|. :")
    at = text.lower().find(str(fact.value).lower())
    return f"…{text[text.find(' ', at - 70) + 1 :]}" if at > 100 else text
