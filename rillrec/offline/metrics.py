"""The measures of lists and of predicted ratings, and how sure a difference between two models is."""

from typing import NamedTuple

import numpy as np

from rillrec.facts.rows import Array

CONFIDENCE = 0.95


class Interval(NamedTuple):
    difference: float
    low: float
    high: float


def paired_interval(ours: Array, theirs: Array, users: Array | None = None) -> Interval:
    """The mean of `ours - theirs` over the same queries, with its 95% interval: infinite for a single user.

    One user's queries are not independent, so given `users` the error is the cluster-robust one.
    """
    from scipy.special import stdtrit

    differences = np.asarray(ours, np.float64) - theirs
    mean = float(differences.mean()) if len(differences) else 0.0
    residuals = differences - mean
    if users is not None:
        residuals = np.bincount(np.unique(users, return_inverse=True)[1], residuals)
    if (groups := len(residuals)) < 2:
        return Interval(mean, -np.inf, np.inf)
    error = np.sqrt(groups / (groups - 1) * np.sum(residuals**2)) / len(differences)
    margin = float(stdtrit(groups - 1, (1 + CONFIDENCE) / 2) * error)
    return Interval(mean, mean - margin, mean + margin)
