"""The beliefs that a model extracted under the ontology's keys, as claims."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from beliefscope.collector.analysis.ledger.evidence import Sighting
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.text.terms import name_gist, number_of, terms_of
from beliefscope.collector.models.extraction.answer import Extracted
from beliefscope.collector.models.extraction.passages import step_texts
from beliefscope.collector.models.extraction.steps import beliefs_of
from beliefscope.collector.store.extractions import ExtractedStep
from beliefscope.collector.subjects.claims import made
from beliefscope.collector.subjects.quarantine import Quarantines
from beliefscope.collector.subjects.voices import traced
from beliefscope.schemas.belief import Belief, Json, name_words
from beliefscope.schemas.ledger import Claim
from beliefscope.schemas.ontology import Ontology, Term, is_pattern
from beliefscope.schemas.run import Run
from beliefscope.schemas.wire import MASKED


def extracted_claims(
    ledger: Ledger,
    run: Run,
    rows: Mapping[int, ExtractedStep],
    quarantines: Quarantines,
    ontology: Ontology,
    declared: set[str],
) -> Iterator[Claim]:
    """Not under the canonical keys that the run has `declared`: its code knows better, of an expiry for one."""
    began = {step.number: step.started for step in run.steps}
    # Extraction writes every key in snake_case.
    spelled = {
        "_".join(name_words(name)): name
        for key, term in ontology.keys.items()
        for name in (key, *term.aliases)
        if not is_pattern(key)
    }
    for text in step_texts(run):
        row = rows.get(text.number)
        for each in beliefs_of(row) if row and row.text_digest == text.digest else ():
            key, term = ontology.resolve(name := spelled.get(each.key, each.key))
            if not ontology.lists(name) or key in declared or MASKED.search(str(each.value)):
                continue
            belief = Belief(name, _typed(each.value, term), each.kind, "extracted")
            position = ledger.position_of(run, text.number) + 1
            found = _quoted(ledger, run, text.number, each) or [
                seen for seen in ledger.evidence.sightings(terms_of(each.value), name_gist(key), position) if seen.fit
            ]
            said = made(run, text.number, belief, began.get(text.number, 0) or (run.start.time if run.start else 0))
            if claim := traced(ledger, said, found, None, range(position), ontology):
                yield replace(claim, quarantine=quarantines.of(claim, position, found))


def _quoted(ledger: Ledger, run: Run, step: int, belief: Extracted) -> list[Sighting]:
    """Nothing where the agent said it."""
    entries = (each for each in ledger.entries_of(run, step) if belief.voice != "agent")
    sighted = (ledger.evidence.sighting(each, terms_of(belief.quote), frozenset()) for each in entries)
    return [each for each in sighted if each and each.entry.source.startswith(belief.source.removesuffix("…"))][:1]


def _typed(value: Json, term: Term) -> Json:
    """A model gives every value as text, such as "$1,200" or "yes"."""
    if term.type in ("number", "integer") and isinstance(value, str):
        numbers = [number for each in terms_of(value) if (number := number_of((each,))) is not None]
        if len(numbers) == 1:
            return int(numbers[0]) if numbers[0] == int(numbers[0]) else float(numbers[0])
    if term.type == "boolean" and isinstance(value, str):
        return {"yes": True, "true": True, "no": False, "false": False}.get(value.lower(), value)
    return str(value) if term.type == "text" else [value] if term.type == "list" else value
