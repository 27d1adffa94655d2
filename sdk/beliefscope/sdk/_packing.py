"""Masks and encodes parts of runs, and makes batches of them."""

import threading
from collections.abc import Iterable
from dataclasses import replace
from typing import TypeAlias

from beliefscope.schemas.attributes import MASKING
from beliefscope.schemas.belief import Belief
from beliefscope.schemas.masking import Masker, PartMasker
from beliefscope.schemas.run import Step
from beliefscope.schemas.wire import MAX_REQUEST_BYTES, SpanContent, span_of
from beliefscope.sdk._batch import Batch, batch_of
from beliefscope.sdk._guard import explained, warn_once
from beliefscope.sdk._losses import Losses, tally_of
from beliefscope.sdk._settings import Settings
from beliefscope.sdk._spans import Envelope, SpanEncoder

# It leaves room for the rest of a request.
_MAX_SPAN_BYTES = MAX_REQUEST_BYTES - 2**17

Spans: TypeAlias = list[tuple[Envelope, SpanContent]]


class Packer:
    def __init__(self, settings: Settings, losses: Losses) -> None:
        masker = Masker(settings.mask_key, settings.mask_secrets, settings.mask, _warn_of_mask)
        self.masker = PartMasker(masker, settings.capture_content)
        self._mark = "done" if settings.mask_secrets else "off"
        self._losses = losses
        self._masking = threading.Lock()
        self._encoder: SpanEncoder | None = None

    def as_sent(self, belief: Belief) -> Belief:
        with self._masking:
            return self.masker.belief(belief)

    def content(self, envelope: Envelope) -> tuple[SpanContent, int] | None:
        """With its size in characters. None for a span that is dropped."""
        try:
            content = self._masked(envelope)
            size = sum([len(value) for value in content.attributes.values() if isinstance(value, str)])
            if size > _MAX_SPAN_BYTES // 4 and _bytes_of(content) > _MAX_SPAN_BYTES:
                return self._smaller(envelope)
        except Exception as error:
            self._losses.count([tally_of([envelope])], "encoding", explained(error))
            return None
        return content, size

    def batch(self, runs: list[Spans]) -> Batch | None:
        runs = sorted(runs, key=lambda spans: spans[0][0].identity.agent)
        tallies = [tally_of([envelope for envelope, _ in spans]) for spans in runs]
        try:
            return batch_of(self._encode(span for spans in runs for span in spans), tallies)
        except Exception as error:
            self._losses.count(tallies, "encoding", explained(error))
            return None

    def notices(self, runs: list[list[Envelope]]) -> Batch:
        """They hold nothing to mask."""
        request = self._encode((each, span_of(each.identity, each.part)) for envelopes in runs for each in envelopes)
        return replace(batch_of(request, list(map(tally_of, runs))), is_notice=True, after=0)

    def request(self, envelopes: Iterable[Envelope]) -> bytes:
        return self._encode((each, self._masked(each)) for each in envelopes)

    def _smaller(self, envelope: Envelope) -> tuple[SpanContent, int] | None:
        if isinstance(step := envelope.part, Step) and step.snapshot is not None:
            return self.content(replace(envelope, part=replace(step, snapshot=None)))
        self._losses.count([tally_of([envelope])], "size", f"the limit is {MAX_REQUEST_BYTES >> 20} MiB a span")
        return None

    def _masked(self, envelope: Envelope) -> SpanContent:
        with self._masking:
            masked = self.masker.part(envelope.part)
        content = span_of(envelope.identity, masked)
        content.attributes[MASKING] = self._mark
        return content

    def _encode(self, spans: Iterable[tuple[Envelope, SpanContent]]) -> bytes:
        self._encoder = self._encoder or SpanEncoder()
        return self._encoder.encode(spans)


def _warn_of_mask(error: Exception) -> None:
    warn_once("mask", f"the mask function failed with {type(error).__name__}, so the whole text was masked.")


def _bytes_of(content: SpanContent) -> int:
    return sum(len(value.encode()) for value in content.attributes.values() if isinstance(value, str))
