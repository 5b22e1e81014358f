#!/usr/bin/python3 -B
# SPDX-License-Identifier: MIT
"""ProcessPoolExecutor and Pool, where they go beyond what test_cpython.py checks."""

import asyncio
import concurrent.futures
import gc
import itertools
import os
import random
import select
import signal
import subprocess
import sys
import threading
import time
import unittest

import harness
import sluice
from harness import LONG, eventually

FORK = sluice.get_context("fork")
shared = None  # set before the workers are forked


def executor(workers=2, **options):
    return sluice.ProcessPoolExecutor(workers, FORK, **options)


def share(value):
    globals()["shared"] = value
    return value


def double(x):
    if x == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    if x == "hang":
        time.sleep(10 * LONG)
    return x * 2


def count_run(job, size):
    shared[job] += 1
    if job % 8 == 0:
        time.sleep(0.0002)
    return job, bytes(size)


def die_until(runs):
    shared.value += 1
    return shared.value if shared.value >= runs else double("die")


def wait_at_gate():
    return shared.get()


def leave_child_and_die():
    if not os.fork():
        double("hang")
    double("die")


class CountsPickling:
    count = 0

    def __reduce__(self):
        CountsPickling.count += 1
        return bytes, (bytes(8 << 20),)


class Deaths(unittest.TestCase):
    def test_a_death_fails_only_its_job_by_each_method(self):
        for method in harness.METHODS:
            context = sluice.get_context(method)
            with sluice.ProcessPoolExecutor(1, context) as pool:
                futures = [pool.submit(double, x) for x in (1, "die", 2)]
                self.assertEqual((futures[0].result(), futures[2].result()), (2, 4))
                self.assertRaisesRegex(sluice.WorkerDied, "killed by SIGKILL", futures[1].result)
                self.assertEqual(futures[1].exception().signal, signal.SIGKILL)
            with context.Pool(1) as pool:
                results = pool.imap(double, [1, "die", 2])
                self.assertEqual(next(results), 2)
                self.assertRaises(sluice.WorkerDied, next, results)
                self.assertEqual(list(results), [4])

    def test_an_exit_and_a_worker_that_leaves_a_child(self):
        with FORK.Pool(1) as pool:
            self.assertRaisesRegex(sluice.WorkerDied, "status 3", pool.apply, sys.exit, (3,))
            self.assertRaises(sluice.WorkerDied, pool.apply_async(leave_child_and_die).get, LONG)

    def test_retries(self):
        share(FORK.RawValue("i"))
        with executor(retries=2) as pool:
            self.assertEqual(pool.submit(die_until, 3).result(), 3)
            self.assertRaises(sluice.WorkerDied, pool.submit(die_until, 99).result)
        self.assertEqual(shared.value, 6)

    def test_job_timeout_counts_from_the_start_of_the_job(self):
        with executor(1, job_timeout=0.5) as pool:
            futures = [pool.submit(double, x) for x in ("hang", "hang", 4)]
            self.assertEqual(futures[2].result(), 8)
            self.assertRaisesRegex(sluice.JobTimeout, "timeout", futures[1].result)

    def test_a_failing_initializer_fails_the_jobs(self):
        with self.assertRaisesRegex(concurrent.futures.BrokenExecutor, "initializer"):
            with FORK.Pool(1, os._exit, (1,)) as pool:
                pool.map(double, range(10))

    def test_random_kills_end_each_job_exactly_once(self):
        rng, kills, ends = random.Random(1), 0, []
        runs, futures = share(FORK.RawArray("b", 1_000_000 * harness.SOAK)), []
        with executor(4) as pool:
            pool.submit(int).result()
            killed = set()
            while kills < 1000 * harness.SOAK:
                recent = [pool.submit(count_run, len(futures) + i, rng.choice([0, 0, 9000, 300000]))
                          for i in range(12)]
                futures += [None] * len(recent)
                for future in recent[::2]:
                    future.add_done_callback(lambda _: ends.append(1))
                recent[rng.randrange(4)].exception(LONG)
                for pid in rng.sample(list(pool._processes), 1) if pool._processes else []:
                    if pid not in killed and (process := pool._processes.get(pid)):
                        process.kill()
                        killed.add(pid)
                        kills += 1
                for job, future in enumerate(recent, len(futures) - len(recent)):
                    futures[job] = error = future.exception(LONG)
                    if error:
                        self.assertIn(error.pid, killed)
                        self.assertEqual((type(error), error.signal), (sluice.WorkerDied, 9))
                    else:
                        self.assertEqual((future.result()[0], runs[job]), (job, 1))
        failures = [error.pid for error in futures if error]
        self.assertEqual(len(set(failures)), len(failures))
        self.assertGreater(len(failures), 0)
        self.assertEqual((len(ends), max(bytes(runs))), (len(futures) // 2, 1))

    def test_a_killed_parent_leaves_nothing(self):
        program = """if True:
            import os, re, sys, sluice
            pool = sluice.get_context(sys.argv[1]).Pool(1)
            print(pool.apply(os.getpid), flush=True)
            pool.apply(re.match, ("(a*)*b", "a" * 99))  # It never lets go of the GIL."""
        for method in harness.METHODS:
            parent = subprocess.Popen([sys.executable, "-c", program, method],
                                      stdout=subprocess.PIPE)
            pid = int(parent.stdout.readline())
            for process in pid, parent.pid:
                with open(f"/proc/{process}/maps") as maps:
                    self.assertNotIn("/dev/shm", maps.read())
            worker = sluice._sluice.open_pidfd(pid)
            parent.kill()
            parent.wait()
            self.assertTrue(select.select([worker], [], [], LONG)[0])

    def test_workers_outlive_the_thread_that_made_them(self):
        with concurrent.futures.ThreadPoolExecutor(1) as threads:
            pool = threads.submit(FORK.Pool, 1).result()
            pid = pool.apply(os.getpid)
        with pool:
            self.assertEqual({pool.apply(os.getpid) for _ in range(100)}, {pid})


class Futures(unittest.TestCase):
    def test_states_and_cancellation(self):
        gate = share(sluice.Queue())
        with executor(1) as pool:
            running, waiting = pool.submit(wait_at_gate), pool.submit(double, "die")
            self.assertIsInstance(running, concurrent.futures.Future)
            eventually(running.running)
            self.assertEqual((running.cancel(), waiting.running()), (False, False))
            threading.Timer(0.01, waiting.cancel).start()
            self.assertRaises(concurrent.futures.CancelledError, waiting.result)
            self.assertRaises(TimeoutError, running.result, 0.001)
            pids = set(pool._processes)
            gate.put("open")
            eventually(running.done)
            self.assertEqual({pool.submit(os.getpid).result()}, pids)

    def test_more_jobs_than_the_table_holds(self):
        gate = share(sluice.Queue())
        with executor(1) as pool:
            pool.submit(wait_at_gate)
            futures = [pool.submit(double, i) for i in range(20000)]
            values = pool.map(double, range(20000))
            self.assertTrue(futures.pop().cancel())
            gate.put(None)
            self.assertEqual(list(values), list(range(0, 40000, 2)))
            self.assertEqual([future.result() for future in futures], list(range(0, 39998, 2)))

    def test_shutdown_cancels_a_map_and_the_backlog(self):
        gate, pool = share(sluice.Queue()), executor(1)
        eventually(pool.submit(wait_at_gate).running)
        maps = pool.map(double, range(20000)), pool.map(double, [1])
        last = pool.submit(double, 1)
        pool.shutdown(wait=False, cancel_futures=True)
        gate.put(None)
        pool.shutdown()
        self.assertTrue(last.cancelled())
        for values in maps:
            self.assertRaises(concurrent.futures.CancelledError, next, values)

    def test_large_arguments_are_pickled_only_as_there_is_room(self):
        gate = share(sluice.Queue())
        with executor(1) as pool:
            pool.submit(wait_at_gate)
            futures = [pool.submit(len, CountsPickling()) for _ in range(30)]
            self.assertLess(CountsPickling.count, 12)
            gate.put(None)
            self.assertEqual({future.result() for future in futures}, {8 << 20})

    def test_endless_inputs(self):
        with FORK.Pool(2) as pool:
            results = pool.imap(double, itertools.count())
            self.assertEqual(list(itertools.islice(results, 40000)), list(range(0, 80000, 2)))
        with executor() as pool:
            results = pool.map(double, itertools.count(), buffersize=4)
            self.assertEqual(list(itertools.islice(results, 100)), list(range(0, 200, 2)))

    def test_threads_share_a_pool(self):
        def use(base):
            for x in range(base, base + 300):
                self.assertEqual(pool.submit(double, x).result(LONG), 2 * x)
                self.assertEqual(list(pool.map(double, [x, 1], timeout=LONG)), [2 * x, 2])

        with executor() as pool, concurrent.futures.ThreadPoolExecutor(6) as threads:
            pool.submit(int).result()
            list(threads.map(use, range(0, 6000, 1000)))

    def test_callbacks_never_run_in_a_waiting_thread(self):
        gate, threads = share(sluice.Queue()), []
        with executor(1) as pool:
            pool.submit(wait_at_gate).add_done_callback(
                lambda _: threads.append(threading.current_thread()))
            gate.put(None)
            pool.submit(int).result()
        self.assertEqual([thread.name for thread in threads], ["sluice-collector"])

    def test_ctrl_c_loses_no_result(self):
        def interrupt(*_):
            if armed:
                armed.clear()
                raise KeyboardInterrupt

        armed, interruptions = [], 0
        with executor(1) as pool:
            pool.submit(int).result()
            signal.signal(signal.SIGALRM, interrupt)
            signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
            while interruptions < 200:
                future = pool.submit(complex, interruptions)
                try:
                    armed.append(True)
                    future.result(LONG)
                    armed.clear()
                except KeyboardInterrupt:
                    self.assertEqual(future.result(LONG), interruptions)
                    interruptions += 1
            signal.setitimer(signal.ITIMER_REAL, 0)

    def test_pools_leave_no_descriptor_thread_or_child(self):
        kept = []
        for _ in range(3):
            gc.collect()
            before = os.listdir("/proc/self/fd")
            with executor() as first, FORK.Pool(2) as second:
                kept += first.submit(int), second.apply_async(int), executor().submit(int)
            executor()
            eventually(lambda: threading.active_count() == 1)
        gc.collect()
        self.assertEqual(os.listdir("/proc/self/fd"), before)
        self.assertEqual(sluice.active_children(), [])

    def test_terminate_fails_what_is_pending(self):
        with FORK.Pool(1) as pool:
            stuck = pool.apply_async(double, ("hang",))
        self.assertRaisesRegex(RuntimeError, "terminated", stuck.get, LONG)

    def test_asyncio(self):
        async def use(first, second):
            loop = asyncio.get_running_loop()
            calls = [loop.run_in_executor(first, double, x) for x in range(100)]
            self.assertEqual(await asyncio.gather(*calls), list(range(0, 200, 2)))
            self.assertEqual(await second.map_async(double, [1, 2]), [2, 4])
            self.assertEqual([x async for x in second.imap(double, range(3), 2)], [0, 2, 4])

        with executor() as first, FORK.Pool(2) as second:
            asyncio.run(use(first, second))


if __name__ == "__main__":
    harness.main()
