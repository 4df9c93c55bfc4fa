"""Clocks for the guards, so that a test says when a wait is over."""

import itertools
import time

from trueup.clock import Clock


class StoppedClock:
    """It moves only when a test says so."""

    def __init__(self):
        self.seconds = time.time()
        self.clock = Clock(lambda: self.seconds, lambda: self.seconds)

    def advance(self, seconds):
        self.seconds += seconds


class StoppedDelays:
    """Only deletion delays stand still. The time of day goes on, as the simulated AWS's read lag does."""

    def __init__(self):
        self._readings = itertools.repeat(0.0)
        self.clock = Clock(monotonic=lambda: next(self._readings))

    def end(self):
        """Every delay is over when it is next looked at, also one that has yet to begin."""
        self._readings = itertools.count(3600.0, 3600.0)
