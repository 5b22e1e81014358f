# SPDX-License-Identifier: MIT
"""How a job fails when it is not for an exception of its own."""

import signal
from concurrent.futures.process import BrokenProcessPool


class WorkerDied(BrokenProcessPool):
    """The worker that ran this job has died. Other jobs go on, and the pool is still usable.

    exitcode is as in multiprocessing: -N after the signal N.
    """

    def __init__(self, pid: int, exitcode: int) -> None:
        super().__init__(pid, exitcode)
        self.pid = pid
        self.exitcode = exitcode
        self.signal = -exitcode if exitcode < 0 else None

    def __str__(self) -> str:
        if self.signal is None:
            return f"worker {self.pid} exited with status {self.exitcode}"
        names = {number.value: number.name for number in signal.Signals}
        return f"worker {self.pid} was killed by {names.get(self.signal, f'signal {self.signal}')}"


class JobTimeout(WorkerDied):
    """The job ran for longer than job_timeout, so its worker was killed."""

    def __str__(self) -> str:
        return f"the job ran past its timeout, so {super().__str__()}"
