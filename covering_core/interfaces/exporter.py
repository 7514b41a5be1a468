"""Exporters, and how the other parts say what to export.

An exporter *traces* a part: it calls one of the methods below with an array that writes down what
numpy is asked to do with it. So such a method works on whole arrays, whose first axis is the rows,
and never asks for a value or for their number.
"""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Protocol, runtime_checkable

import numpy as np

from covering_core.interfaces.part import Part
from covering_core.interfaces.rejection import Polled
from covering_core.interfaces.voter import Vote
from covering_core.support.arrays import Array, Floats


class Exporter(Part):
    """A way to write a model for another runtime. The core tests the result before it is kept."""

    kind: ClassVar[str] = "exporter"
    suffix: ClassVar[str]
    """The ending of its files, such as ``.onnx``, by which it is chosen."""

    @abstractmethod
    def write(self, model: Any) -> bytes:
        """The file for a ``ModelDescription``. What it cannot translate is an ``ExportError``."""

    @abstractmethod
    def run(self, content: bytes, columns: Mapping[str, Array]) -> Mapping[str, Array]:
        """The file's ``prediction``, ``status``, ``confidence``, ``novelty`` and ``probabilities``.

        Each feature has a column: of floats with NaN for a gap, or of ``str`` with "" for one.
        """


@runtime_checkable
class TracesEncoding(Protocol):
    """An encoding of numbers or dates that can be exported. One of categories always can."""

    def trace_encode(self, cells: Array) -> Floats:
        """What ``encode`` gives."""


@runtime_checkable
class TracesVote(Protocol):
    """A voter that can be exported."""

    def trace_vote(self, X: Floats) -> Vote:
        """The weights of ``guess``, as shares of 1; which rows are covered; and the novelty."""


@runtime_checkable
class TracesReview(Protocol):
    """A strategy that can be exported. If it has costs, ``cheapest`` is traced too."""

    def trace_review(self, rows: Polled, state: Any) -> Floats:
        """The final weights of all rows, which come with the best guess. Zeros abstain."""


def gather(table: Array, places: Array) -> Array:
    """``table[places]``, in the form that can be traced where ``places`` depend on the rows."""
    return np.asarray(table, like=places)[places]
