"""Failures that reach a user as one line: on the terminal, or as the `detail` of an HTTP answer."""


class RillrecError(Exception):
    """Input or settings that cannot be used."""

    status = 422


class NotFound(RillrecError):
    status = 404


class NotReady(RillrecError):
    """A model lacks what it needs: ratings, a retrain or WordNet."""

    status = 409


class TooLarge(RillrecError):
    status = 413


class Backlogged(RillrecError):
    status = 429


class Unavailable(RillrecError):
    """Redis, Kafka or the worker is away; trying again later is safe."""

    status = 503
