"""A clock that only the test's models advance, so that time limits are quick and deterministic."""

from sklearn.linear_model import Ridge

from biasvar.utils.timing.deadline import Deadline


class FakeClock:
    def __init__(self):
        self.time = 0.0

    def __call__(self):
        return self.time

    def advance(self, seconds):
        self.time += seconds

    def start_deadline(self, time_limit):
        """Reset the time, and return what `diagnose` accepts as its `time_limit`."""
        self.time = 0.0
        return Deadline.from_time_limit(time_limit, self)


CLOCK = FakeClock()


class TimedRidge(Ridge):
    """A fit advances `CLOCK` by `fixed + scale * (rows / 1000) ** power` seconds."""

    def __init__(self, alpha=1.0, fixed=0.0, scale=0.0, power=1):
        super().__init__(alpha)
        self.fixed, self.scale, self.power = fixed, scale, power

    def fit(self, X, y):
        CLOCK.advance(self.fixed + self.scale * (len(y) / 1000) ** self.power)
        return super().fit(X, y)
