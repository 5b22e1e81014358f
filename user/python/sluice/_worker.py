# SPDX-License-Identifier: MIT
"""What runs in the workers of a Pool or a ProcessPoolExecutor."""

from __future__ import annotations

import itertools
import operator
import traceback

from ._sluice import Handle, JobWorker

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Iterable, SupportsIndex


def map_chunk(function: Callable[[Any], Any], chunk: Iterable[Any]) -> list[Any]:
    return [function(item) for item in chunk]


def starmap_chunk(function: Callable[..., Any], chunk: Iterable[Any]) -> list[Any]:
    return [function(*arguments) for arguments in chunk]


def _send_failure(worker: JobWorker, error: BaseException) -> None:
    text = '\n"""\n%s"""' % "".join(traceback.format_exception(error))
    try:
        worker.send_failure((error, text))
    except Exception as unsendable:
        worker.send_failure((RuntimeError(f"cannot send back {error!r}: {unsendable!r}"), text))


def _run_job(worker: JobWorker, is_pool: bool) -> bool:
    """Returns False once there are no more."""
    try:
        task = worker.next()
        if task is None:
            return False
        function, arguments, keywords = task
        value = function(*arguments, **keywords)
    except BaseException as error:
        # A Pool's worker exits for sys.exit() or Ctrl-C, which fails its job as any death does.
        if not worker.ticket or is_pool and not isinstance(error, Exception):
            raise
        _send_failure(worker, error)
        return True
    try:
        worker.send_value(value)
    except BaseException as error:
        if not worker.ticket:
            raise
        if is_pool:
            from multiprocessing.pool import MaybeEncodingError  # type: ignore[attr-defined]

            error = MaybeEncodingError(error, value)
        _send_failure(worker, error)
    return True


def serve(jobs: Handle, outcomes: Handle, table: SupportsIndex, index: int, is_pool: bool,
          initializer: Callable[..., object] | None, initargs: Iterable[Any],
          max_jobs: int | None) -> None:
    worker = JobWorker(jobs, outcomes, operator.index(table), index)
    try:
        if initializer is not None:
            initializer(*initargs)
    except BaseException:
        if is_pool:
            raise
        import logging

        logging.getLogger("concurrent.futures").critical("Exception in initializer:", exc_info=True)
        raise SystemExit(1) from None
    worker.set_initialized()
    for _ in itertools.repeat(None) if max_jobs is None else range(max_jobs):
        if not _run_job(worker, is_pool):
            return
