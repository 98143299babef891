"""Show how far the running task has come."""

import time

from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QProgressBar

_FIRST_GUESS = 5.0  # seconds


class TaskProgress(QProgressBar):
    """Counts frames where there are some; else goes by how long the task took the last time.

    Qt's own busy bar redraws the whole window so often that, without a graphics card, it slows
    the work.
    """

    def __init__(self) -> None:
        super().__init__()
        self._task: str | None = None
        self._started = 0.0
        self._durations: dict[str, float] = {}
        self._timer = QTimer(self)
        self._timer.setInterval(500)
        self._timer.timeout.connect(self._estimate)
        self.setTextVisible(False)
        self.hide()

    def follow(self, task: str | None) -> None:
        """Name the task that is running now, if any."""
        if task == self._task:
            return
        if self._task:
            self._durations[self._task] = max(time.monotonic() - self._started, 1)
        self._task, self._started = task, time.monotonic()
        self.setValue(0)
        self.setVisible(task is not None)
        if task:
            self._timer.start()
        else:
            self._timer.stop()

    def count(self, done: int, total: int) -> None:
        self._timer.stop()
        self.setValue(100 * done // total)

    def _estimate(self) -> None:
        expected = self._durations.get(str(self._task), _FIRST_GUESS)
        # It slows towards the end, so that a task which takes longer never looks finished.
        self.setValue(int(100 * (1 - 0.15 ** ((time.monotonic() - self._started) / expected))))
