"""SVD++ (Koren, 2008), and three ways to learn from what users did not rate (Ji and Chung, 2019)."""

from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta

from rillrec.facts.rows import Array, Rows
from rillrec.models.als import alternate
from rillrec.models.feedback import Feedback, make_cells
from rillrec.models.folding import FactorModel
from rillrec.models.ridge import Trained

Positive = Annotated[float, Meta(gt=0, le=1e6)]


class SvdppW(FactorModel, frozen=True):
    """Every missing entry is a negative with a small weight."""

    name: ClassVar[str] = "svdpp-w"

    epochs: Annotated[int, Meta(ge=1)] = 6
    regularisation: Positive = 35
    weight: Annotated[float, Meta(gt=0, le=1)] = 0.4
    missing_rating: Annotated[float, Meta(ge=-1e6, lt=5)] = -5

    def cells(self, histories: Rows, source: object) -> Rows:
        stars = 3 + 2 * histories.data["taste"]
        return make_cells(histories, (stars - self.missing_rating) * (5 / (5 - self.missing_rating)))

    def evidence(self, histories: Rows) -> Array:
        return histories.data["liked"] >= 0

    def terms(self, counts: Array, items: int) -> tuple[Array, Array]:
        return np.minimum(self.weight * np.sqrt(counts / 100), 1), self.regularisation * ((counts + 20) / 100) ** 0.6

    def train(self, feedback: Feedback) -> Trained:
        missing, penalty = self.terms(feedback.by_user.lengths(), len(feedback.items))
        item_penalty = self.regularisation * ((feedback.support + 20) / 100) ** 0.3
        return alternate(
            feedback, self.factors, self.epochs, *(a.astype(np.float32) for a in (missing, penalty, item_penalty))
        )
