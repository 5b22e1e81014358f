# SPDX-License-Identifier: MIT
"""For tests in Python: import this first, write unittest classes, and end with harness.main().

Each test runs in a process of its own, a few at a time, and the results are printed as TAP.
"""

import fnmatch
import os
import signal
import sys
import tempfile
import time
import unittest

BUILD = os.path.abspath(os.environ.get("B", "build"))
os.environ["PYTHONPATH"] = f"{BUILD}/python"
sys.path.insert(0, f"{BUILD}/python")

SOAK = int(os.environ.get("SLUICE_SOAK", 1))
LONG = 60 * int(os.environ.get("SLUICE_SLOWNESS", 1))  # for what must happen
METHODS = ["fork", "spawn", "forkserver"]
SKIPPED = 4


def eventually(condition):
    end = time.monotonic() + LONG
    while not condition():
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.002)


def flatten(suite):
    for item in suite:
        yield from flatten(item) if isinstance(item, unittest.TestSuite) else [item]


def run_in_child(test, log):
    import faulthandler

    os.setpgid(0, 0)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.dup2(log.fileno(), 1)
    os.dup2(log.fileno(), 2)
    faulthandler.register(signal.SIGALRM, chain=True)
    signal.alarm(2 * LONG * SOAK)
    result = unittest.TestResult()
    unittest.TestSuite([test]).run(result)
    for _, text in result.errors + result.failures + result.skipped:
        print(text)
    sys.exit(1 if not result.wasSuccessful() else SKIPPED if result.skipped else 0)


def report(number, test, status, log):
    log.seek(0)
    lines = log.read().decode(errors="replace").splitlines()
    name = test.id().removeprefix("__main__.")
    if status == SKIPPED:
        print(f"ok {number} {name} # SKIP {lines[-1]}", flush=True)
        return True
    if status:
        print("".join(f"# {line}\n" for line in lines), end="")
    print(f"{'not ' if status else ''}ok {number} {name}", flush=True)
    return not status


def main(tests=None, at_once=3):
    """The arguments, if any, are patterns for the names of the tests to run."""
    if tests is None:
        tests = flatten(unittest.defaultTestLoader.loadTestsFromModule(sys.modules["__main__"]))
    waiting = [test for test in tests
               if any(fnmatch.fnmatch(test.id(), f"*{word}*") for word in sys.argv[1:] or [""])]
    print(f"TAP version 13\n1..{len(waiting)}", flush=True)
    running, results = {}, []
    while waiting or running:
        while waiting and len(running) < at_once:
            test, log = waiting.pop(0), tempfile.TemporaryFile()
            if not (pid := os.fork()):
                run_in_child(test, log)
            running[pid] = test, log
        pid = os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT).si_pid
        os.killpg(pid, signal.SIGKILL)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        test, log = running.pop(pid)
        results.append(report(len(results) + 1, test, status, log))
    sys.exit(0 if all(results) else 1)
