#!/usr/bin/python3 -B
# SPDX-License-Identifier: MIT
"""Queue, JoinableQueue and SimpleQueue."""

import asyncio
import collections
import dataclasses
import multiprocessing
import os
import pickle
import queue
import random
import signal
import sys
import threading
import tracemalloc
import unittest

import harness
import sluice
from harness import LONG, eventually

Point = collections.namedtuple("Point", "x y")


@dataclasses.dataclass(frozen=True)
class Box:
    content: object


class Plain:
    pass


class Slotted(Plain):
    __slots__ = ["hidden"]


class Listed(list):
    pass


def echo(source, sink):
    for obj in iter(source.get, "end"):
        sink.put(obj)


def finish_tasks(tasks):
    while True:
        tasks.get()
        tasks.task_done()


def hold_and_die(jobs):
    with jobs.hold():
        os.kill(os.getpid(), signal.SIGKILL)


def work(jobs, done):
    while True:
        with jobs.hold() as job:
            done[job] = 1


def random_object(rng, depth=0):
    leaves = [None, True, False, 0.5, -0.0, float("inf"), "", "é€😀\0", "\udc80", b"\0\xff", len,
              int, echo, Point(1, 2), bytearray(b"x"), {1}, 1j, "x" * rng.randrange(4200),
              b"y" * rng.randrange(4200), rng.choice([1, -1]) * 2 ** rng.randrange(70) - 1,
              rng.choice([1, -1]) * 2 ** rng.choice([15, 63])]
    if depth > 3 or rng.random() < 0.4:
        return rng.choice(leaves)
    items = [random_object(rng, depth + 1) for _ in range(rng.randrange(4))]
    return rng.choice([items, tuple(items), dict(enumerate(items)), Box(items),
                       Point(items, 1), Listed(items)])


def round_trip(obj, q=None):
    q = q or sluice.Queue()
    q.put(obj)
    return q.get()


class Objects(unittest.TestCase):
    def test_random_objects_arrive_as_pickle_would_give_them(self):
        rng, q = random.Random(1), sluice.Queue()
        for _ in range(3000 * harness.SOAK):
            obj = random_object(rng)
            self.assertEqual(repr(round_trip(obj, q)), repr(pickle.loads(pickle.dumps(obj))))

    def test_every_size_around_the_small_limit(self):
        q = sluice.Queue()
        for size in range(4070, 4110):
            for obj in b"x" * size, ("y" * size, 1.5):
                self.assertEqual(round_trip(obj, q), obj)

    def test_shared_cyclic_and_deep_objects(self):
        shared = ([],)
        first, second = round_trip([shared, shared])
        self.assertIs(first[0], second[0])
        cycle = {}
        cycle["self"] = cycle
        cycle = round_trip(cycle)
        self.assertIs(cycle["self"], cycle)
        deep = ()
        for _ in range(40):
            deep = (deep,)
            self.assertEqual(round_trip(deep), deep)

    def test_records_keep_pickles_rules(self):
        q, plain, slotted = sluice.Queue(), Plain(), Slotted()
        plain.name = slotted.hidden = "x"
        for _ in range(3):
            self.assertEqual(round_trip(slotted, q).hidden, "x")
            self.assertEqual(vars(round_trip(plain, q)), {"name": "x"})
            self.assertIs(*round_trip((plain, plain), q))
            self.assertIs(type(round_trip(Listed(), q)), Listed)
        Plain.__getstate__ = lambda self: {"name": "y"}
        self.assertEqual(round_trip(plain, q).name, "y")

    def test_a_function_is_looked_up_each_time(self):
        q, old = sluice.Queue(), echo
        for _ in range(3):
            self.assertIs(round_trip(echo, q), old)
        q.put(echo)
        globals()["echo"] = work
        self.assertIs(q.get(), work)
        self.assertRaises(pickle.PicklingError, q.put, old)

    def test_what_cannot_be_pickled_fails_in_put(self):
        q = sluice.JoinableQueue()
        self.assertRaises(TypeError, q.put, [b"x" * 100000, threading.Lock()])
        self.assertRaises((pickle.PicklingError, AttributeError), q.put, lambda: 0)
        q.join()
        self.assertEqual(round_trip(Point(3, 4), q), (3, 4))

    def test_multiprocessings_reducers_apply_whenever_registered(self):
        near, far = multiprocessing.Pipe()
        round_trip(far).send("hello")
        self.assertEqual(near.recv(), "hello")
        for _ in range(3):
            round_trip(Point(7, 8))
        multiprocessing.reduction.register(Point, lambda point: (str, (point.x,)))
        self.assertEqual(round_trip(Point(7, 8)), "7")

    def test_arrays(self):
        import numpy as np

        q, kept = sluice.Queue(), []
        for side in 3, 300, 1000:
            array = np.arange(side * side, dtype=float).reshape(side, side)
            frozen = array.copy()
            frozen.flags.writeable = False
            for sent in array, array.T, array[::2, 1:], frozen, frozen.T, array[:3].astype(object):
                got = round_trip({"a": sent, "b": sent + 1}, q)
                kept.append((sent, got))
                self.assertEqual(got["a"].flags.writeable,
                                 pickle.loads(pickle.dumps(sent)).flags.writeable)
        for sent, got in kept:
            self.assertTrue(np.array_equal(got["a"], sent) and np.array_equal(got["b"], sent + 1))

    def test_a_large_buffer_is_not_copied_on_the_heap(self):
        import numpy as np

        q, array, data = sluice.Queue(), np.ones(10_000_000, "u1"), bytes(10_000_000)
        round_trip(array[:1], q)
        tracemalloc.start()
        q.put(data)
        q.put(array)
        self.assertLess(tracemalloc.get_traced_memory()[1], 1_000_000)
        self.assertEqual(q.get(), data)
        self.assertEqual(q.get().sum(), len(array))
        self.assertLess(tracemalloc.get_traced_memory()[1], 11_000_000)

    def test_the_largest_object(self):
        size = 2_000_000_000 if harness.SOAK > 1 else 70_000_000
        self.assertEqual(len(round_trip(bytes(size))), size)
        with self.assertRaisesRegex(ValueError, "over the limit"):
            sluice.Queue().put(bytes(2 ** 31))

    def test_nothing_leaks(self):
        q, objects = sluice.Queue(), [(1.5, "é", [b"ab"], {2 ** 40: Box(echo)}), "x" * 9000]
        for rounds in 100, 5000:
            before = sys.getallocatedblocks(), len(os.listdir("/proc/self/fd"))
            for obj in objects * rounds:
                q.put(obj)
                with q.hold():
                    round_trip(obj, q)
            round_trip(1)
        self.assertLess(sys.getallocatedblocks(), before[0] + 200)
        self.assertEqual(len(os.listdir("/proc/self/fd")), before[1])


class Queues(unittest.TestCase):
    def test_each_kind_passes_to_a_child_by_each_method(self):
        for method in harness.METHODS:
            context = sluice.get_context(method)
            source, sink, tasks = context.SimpleQueue(), context.Queue(2), context.JoinableQueue()
            self.assertIsInstance(sink, sluice.Queue)
            child = context.Process(target=echo, args=(source, sink))
            child.start()
            context.Process(target=finish_tasks, args=(tasks,), daemon=True).start()
            sent = [1, "two", b"3" * 300000, Point(4, 5)]
            for obj in *sent, "end":
                source.put(obj)
                tasks.put(obj)
            self.assertEqual([sink.get(timeout=LONG) for _ in sent], sent)
            tasks.join()
            child.join()
            self.assertEqual(child.exitcode, 0)

    def test_bounds_and_arguments(self):
        q = sluice.Queue(maxsize=2)
        self.assertRaises(queue.Empty, q.get, timeout=0.001)
        self.assertRaises(queue.Empty, q.get, True, -1)
        q.put(obj=1, block=False)
        q.put(2, timeout=0)
        self.assertEqual((q.qsize(), q.full(), q.empty()), (2, True, False))
        self.assertRaises(queue.Full, q.put, 3, timeout=0.001)
        self.assertRaises(queue.Full, q.put, 3, False, LONG)
        for bad in q.put, lambda: q.get(wait=1), lambda: q.get(1, block=1), lambda: q.get(1, "x"):
            self.assertRaises(TypeError, bad)
        q.close()
        self.assertRaisesRegex(ValueError, "is closed", q.get)

    def test_with_no_bound_a_put_never_waits(self):
        q = sluice.Queue()
        for i in range(200000):
            q.put_nowait(i)
        self.assertEqual((q.qsize(), q.full()), (200000, False))
        self.assertEqual([q.get_nowait() for _ in range(200000)], list(range(200000)))

    def test_a_killed_reader_stops_nobody(self):
        source, sink = sluice.Queue(), sluice.Queue()
        for i in range(10):
            reader = sluice.get_context("fork").Process(target=echo, args=(source, sink))
            reader.start()
            source.put(i)
            self.assertEqual(sink.get(timeout=LONG), i)
            reader.kill()
            reader.join()

    def test_ctrl_c_ends_each_wait_while_other_threads_run(self):
        full, tasks = sluice.Queue(1), sluice.JoinableQueue()
        full.put(0)
        tasks.put(0)
        for wait in (sluice.Queue().get, lambda: full.put(1), sluice.Queue().hold().__enter__,
                     tasks.join):
            with self.assertRaises(KeyboardInterrupt):
                threading.Timer(0.02, os.kill, (os.getpid(), signal.SIGINT)).start()
                wait()
        self.assertEqual(full.qsize(), 1)


class Holding(unittest.TestCase):
    def test_a_job_goes_back_after_a_death_or_an_exception(self):
        jobs = sluice.JoinableQueue()
        jobs.put("job")
        child = sluice.get_context("fork").Process(target=hold_and_die, args=(jobs,))
        child.start()
        child.join()
        with self.assertRaises(ZeroDivisionError), jobs.hold(timeout=LONG):
            1 / 0
        self.assertEqual(jobs.qsize(), 1)
        with jobs.hold(False) as job:
            self.assertEqual(job, "job")
        jobs.join()
        self.assertRaises(queue.Empty, jobs.get_nowait)

    def test_a_job_that_always_fails_is_set_aside(self):
        jobs = sluice.JoinableQueue(max_returns=2)
        jobs.put("poison")
        for error in KeyError, KeyError, queue.Empty:
            with self.assertRaises(error), jobs.hold(False):
                raise KeyError
        jobs.join()
        self.assertEqual(jobs.get_aside(), "poison")
        self.assertRaises(queue.Empty, jobs.get_aside)

    def test_random_kills_lose_no_job(self):
        context, rng = sluice.get_context("fork"), random.Random(1)
        jobs, done = sluice.Queue(max_returns=None), context.RawArray("b", 50000)
        workers = []
        for job in range(len(done)):
            jobs.put(job)
            if job % 500 == 0:
                workers.append(context.Process(target=work, args=(jobs, done), daemon=True))
                workers[-1].start()
                if len(workers) > 2:
                    workers.pop(rng.randrange(2)).kill()
        eventually(lambda: all(done))


class Asyncio(unittest.IsolatedAsyncioTestCase):
    async def test_many_waiters_need_no_threads(self):
        q = sluice.Queue(2)
        getters = [asyncio.create_task(q.get_async()) for _ in range(200)]
        await asyncio.sleep(0.01)
        self.assertLess(len(os.listdir("/proc/self/task")), 5)
        for cancelled in getters[::2]:
            cancelled.cancel()
        await asyncio.gather(*map(q.put_async, range(100)))
        self.assertEqual(sorted(await asyncio.gather(*getters[1::2])), list(range(100)))

    async def test_hold_and_join(self):
        jobs = sluice.JoinableQueue()
        with self.assertRaises(queue.Empty):
            async with jobs.hold(timeout=0.001):
                pass
        jobs.put(1)
        joined = asyncio.create_task(jobs.join_async())
        async with jobs.hold() as job:
            await asyncio.sleep(0.01)
            self.assertEqual((job, joined.done()), (1, False))
        await joined


if __name__ == "__main__":
    harness.main()
