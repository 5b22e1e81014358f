#!/usr/bin/python3 -B
# SPDX-License-Identifier: MIT
"""CPython's own tests of the classes that sluice stands in for, where they are installed.

`make test` runs them under fork, and a soak under spawn and forkserver too.
"""

import concurrent.futures
import multiprocessing
import re
import sys
import unittest

import harness
import sluice

# Each is a difference that docs/python.md lists, or needs the standard classes' private parts.
LEFT_OUT = {
    "test_queue_feeder_donot_stop_onexc": "what cannot be pickled fails in put()",
    "test_queue_feeder_on_queue_feeder_error": "there is no feeder thread",
    "test_killed_child": "a worker's death does not break the pool",
    "test_closed": "it reads SimpleQueue._reader",
    "test_pool_worker_lifetime": "it calls Pool._repopulate_pool()",
    "test_del_shutdown": "it reads the executor's _call_queue",
    "test_shutdown_no_wait": "it reads the executor's _call_queue",
    "test_shutdown_deadlock_pickle": "it reads the executor's _executor_manager_thread",
    "Spawn.*test_processes_terminate": "it counts the workers of jobs that cannot be pickled",
    "server.*test_processes_terminate": "the same",
    "test_error_at_task_unpickle": "the job fails with that error, not with BrokenProcessPool",
    "test_exit_at_task_unpickle": "the job fails with that error, not with BrokenProcessPool",
    "test_error_during_result_unpickle_in_result_handler": "the job fails with that error",
    "test_exit_during_result_unpickle_in_result_handler": "the job fails with RuntimeError",
}
CLASSES = r"WithProcessesTest(Queue|Pool|PoolWorkerErrors|PoolWorkerLifetime)|TestSimpleQueue"


def import_tests():
    """The tests bind the names as they are imported."""
    for name in "Queue", "JoinableQueue", "SimpleQueue", "Pool":
        setattr(multiprocessing, name, getattr(sluice, name))
    concurrent.futures.ProcessPoolExecutor = sluice.ProcessPoolExecutor
    for method in harness.METHODS if harness.SOAK > 1 else ["fork"]:
        module = __import__(f"test.test_multiprocessing_{method}", fromlist=["*"])
        yield from (value for name, value in vars(module).items() if re.fullmatch(CLASSES, name))
    from test import test_concurrent_futures

    pattern = "ProcessPool(Fork|Spawn)" if harness.SOAK > 1 else "ProcessPoolFork[A-Z]"
    yield from (value for name, value in vars(test_concurrent_futures).items()
                if re.match(pattern, name) and name.endswith("Test"))


if __name__ == "__main__":
    try:
        classes = list(import_tests())
    except ModuleNotFoundError as error:
        if not error.name.startswith("test"):
            raise
        print("1..0 # SKIP CPython's tests are not installed: libpython3.11-testsuite has them")
        sys.exit(harness.SKIPPED)
    suites = map(unittest.defaultTestLoader.loadTestsFromTestCase, classes)
    # They mostly sleep.
    harness.main([test for test in harness.flatten(suites)
                  if not any(re.search(f"{name}$", test.id()) for name in LEFT_OUT)], at_once=8)
