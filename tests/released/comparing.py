"""Compares today's replies with those that a release recorded."""

import numpy as np

from tests.service.calls import pictures


def as_released(today, released):
    """Today's JSON without the fields that have been added since."""
    if isinstance(today, dict) and isinstance(released, dict):
        return {key: as_released(today[key], released[key]) for key in released if key in today}
    if isinstance(today, list) and isinstance(released, list) and len(today) == len(released):
        return [as_released(*pair) for pair in zip(today, released, strict=True)]
    return today


def distance(job, other):
    """The mean difference between two jobs' pictures, in levels of 255."""
    first, second = (np.asarray(pictures(each)[0], float) for each in (job, other))
    return np.abs(first - second).mean()
