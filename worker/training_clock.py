"""How much of a training job is done, over all its stages."""

from genofill_core.progress import Progress

BUILDING_SHARE = 0.04  # too little for a job to be given a time left


class TrainingClock:
    """Building the panel may take a hundredth of the time or most of it, which shows only once models are trained."""

    def __init__(self, started: float) -> None:
        self._started = self._built = started

    def fraction(self, progress: Progress, now: float) -> float:
        share = progress.done / progress.total if progress.total else 0
        if progress.unit != "%":  # only the models report in percent, and of them all
            self._built = now
            return BUILDING_SHARE * share
        building, training = self._built - self._started, now - self._built
        return share and (building + training) / (building + training / share)
