"""Finds secrets and replaces them with digests. The SDK, the server and the file readers all use this code."""

from beliefscope.schemas.masking.masker import Mask, Masker
from beliefscope.schemas.masking.names import secret_length
from beliefscope.schemas.masking.parts import PartMasker, masked_run
from beliefscope.schemas.masking.search import HINTS

__all__ = ["HINTS", "Mask", "Masker", "PartMasker", "masked_run", "secret_length"]
