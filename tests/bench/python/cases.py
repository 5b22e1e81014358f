# SPDX-License-Identifier: MIT
"""cases.py LIBRARY CASE [ARGUMENT]: print one figure. Every result is checked.

Imports are made where they are needed, as some cases time them.
"""

import os
import sys
import time

LIBRARY = sys.argv[1]
OURS = LIBRARY == "sluice"
SECONDS = 0.25  # for which each case runs


def context():
    return __import__("sluice" if OURS else "multiprocessing").get_context("fork")


def executor():
    library = __import__(LIBRARY, fromlist=["ProcessPoolExecutor"])
    return library.ProcessPoolExecutor(2, context())


def seconds_each(run, count=100):
    """Calls run(count) with ever more, until that takes long enough."""
    while True:
        start = time.perf_counter()
        run(count)
        elapsed = time.perf_counter() - start
        if elapsed > SECONDS:
            return elapsed / count
        count = int(count * min(10, 1.3 * SECONDS / elapsed)) + 1


def zmq_ends(count, folder):
    """PUSH and PULL over Unix sockets, with no high-water mark and no broker between them."""
    import pickle
    import zmq

    def end(kind):
        socket = zmq.Context().socket(kind)
        socket.setsockopt(zmq.SNDHWM, 0)
        socket.setsockopt(zmq.RCVHWM, 0)
        return socket

    def putter(index):
        socket = end(zmq.PUSH)
        socket.connect(f"ipc://{folder}/{index}")
        return lambda obj, send=socket.send, dumps=pickle.dumps: send(dumps(obj))

    def getter(index):
        socket = end(zmq.PULL)
        socket.bind(f"ipc://{folder}/{index}")
        return lambda recv=socket.recv, loads=pickle.loads: loads(recv())

    return putter, getter


def stream(pairs, count, make, check, maxsize=0):
    """Seconds for each message, once all processes are up and one round has warmed them."""
    import tempfile

    fork = context()
    folder = tempfile.TemporaryDirectory()
    if LIBRARY == "pyzmq":
        putter, getter = zmq_ends(pairs, folder.name)
    else:
        queue = fork.Queue(maxsize)
        putter, getter = lambda _: queue.put, lambda _: queue.get
    barrier, sums = fork.Barrier(2 * pairs + 1), fork.RawArray("q", pairs)
    rounds = [count // 4 + 1, count]

    def produce(index):
        put = putter(index)
        for size in rounds:
            for i in range(size):
                put(make(i))
            barrier.wait()

    def consume(index):
        get = getter(index)
        for size in rounds:
            total = 0
            for _ in range(size):
                total += check(get())
            sums[index] = total
            barrier.wait()

    children = [fork.Process(target=target, args=(i,)) for target in (consume, produce)
                for i in range(pairs)]
    for child in children:
        child.start()
    barrier.wait()
    start = time.perf_counter()
    barrier.wait()
    elapsed = time.perf_counter() - start
    assert sum(sums) == pairs * count * (count - 1) // 2
    for child in children:
        child.join()
    return elapsed / count / pairs


def objects(pairs):
    import operator

    count = {"sluice": 800000, "pyzmq": 100000, "multiprocessing": 30000}[LIBRARY] // int(pairs)
    return 1e-6 / stream(int(pairs), count, lambda i: (i, "event", 0.5), operator.itemgetter(0))


def dataclasses():
    global Event
    Event = __import__("dataclasses").make_dataclass("Event", ["number", "name", "weight"])
    Event.__module__ = __name__
    count = 300000 if OURS else 20000
    return 1e-6 / stream(1, count, lambda i: Event(i, "event", 0.5), lambda event: event.number)


def arrays(megabytes, maxsize=2):
    """Each has its number at both ends."""
    import numpy

    size = int(megabytes) * 1000000
    count = max(1500 if OURS else 100, 4 * int(megabytes)) // int(megabytes)
    # multiprocessing pickles later, on a thread, so an array cannot be used again at once.
    spare = [numpy.ones(size // 8, "i8") for _ in range(4 if OURS or int(maxsize) else count)]

    def make(i):
        array = spare[i % len(spare)]
        array[0] = array[-1] = i
        return array

    return size / 1e9 / stream(1, count, make, lambda a: int(a[0] + a[-1]) // 2, int(maxsize))


def trickle():
    fork = context()
    there, back, times = fork.Queue(), fork.Queue(), []
    fork.Process(target=lambda: [back.put(x) for x in iter(there.get, None)]).start()
    for i in range(250):
        time.sleep(0.001)
        start = time.perf_counter()
        there.put(i)
        assert back.get() == i
        times.append(time.perf_counter() - start)
    there.put(None)
    return 1e6 * sorted(times)[len(times) // 2]


def increment(x):
    return x + 1


def submit():
    def run(count):
        for i in range(count):
            assert pool.submit(increment, i).result() == i + 1

    with executor() as pool:
        return 1e6 * seconds_each(run)


def submit_beside_a_busy_process():
    def spin():
        while True:
            pass

    context().Process(target=spin, daemon=True).start()
    return submit()


def time_map(mapper):
    def run(count):
        assert sum(mapper(increment, range(count))) == count * (count + 1) // 2

    return 1e6 * seconds_each(run)


def map():
    with executor() as pool:
        return time_map(pool.map)


def as_completed():
    from concurrent import futures

    with executor() as pool:
        return time_map(lambda function, inputs: (
            done.result() for done in futures.as_completed([pool.submit(function, x)
                                                            for x in inputs])))


def imap():
    with context().Pool(2) as pool:
        return time_map(pool.imap)


def map_arrays():
    import numpy

    def run(count):
        assert all(back[-1] == -1 for back in pool.map(numpy.negative, [array] * count))

    array = numpy.ones(10000000 // 8)
    with executor() as pool:
        run(4)
        return 1e3 * seconds_each(run, 4)


def run_in_executor():
    import asyncio

    async def run(count):
        for i in range(count):
            assert await asyncio.get_running_loop().run_in_executor(pool, increment, i) == i + 1

    with executor() as pool:
        return 1e6 * seconds_each(lambda count: asyncio.run(run(count)))


def compileall():
    """The standard library's own program, with nothing changed but the executor."""
    import concurrent.futures
    import glob
    import tempfile
    from compileall import compile_dir

    concurrent.futures.ProcessPoolExecutor = type(executor())
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        for i in range(600):
            with open(f"{folder}/module{i}.py", "w") as source:
                source.write(f"def function(x):\n    return x + {i}\n" * 10)
        start = time.perf_counter()
        assert compile_dir(folder, quiet=1, workers=2)
        elapsed = time.perf_counter() - start
        assert len(glob.glob(f"{folder}/__pycache__/*")) == 600
    return 1e3 * elapsed


def start_queue():
    start = time.perf_counter()
    queue = __import__(LIBRARY).Queue()
    queue.put(1)
    assert queue.get() == 1
    return 1e3 * (time.perf_counter() - start)


def start_pool():
    start = time.perf_counter()
    with context().Pool(2) as pool:
        assert pool.apply(increment, (1,)) == 2
    return 1e3 * (time.perf_counter() - start)


def start_executor():
    start = time.perf_counter()
    with executor() as pool:
        assert pool.submit(increment, 1).result() == 2
    return 1e3 * (time.perf_counter() - start)


def loader(kind):
    """Batches of 32 samples of 16 floats, from 2 workers."""
    import numpy
    from torch.utils.data import DataLoader

    count = 1000 if kind == "tensors" else 4000
    data = numpy.ones((32 * count, 16), "f4")
    batches = iter(DataLoader(data, 32, num_workers=2, multiprocessing_context=context(),
                              collate_fn=None if kind == "tensors" else numpy.array))
    total = float(next(batches).sum())
    start = time.perf_counter()
    total += sum(float(batch.sum()) for batch in batches)
    assert total == data.size
    return count / 1e3 / (time.perf_counter() - start)


if __name__ == "__main__":
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Its idle threads spin.
    print(globals()[sys.argv[2]](*sys.argv[3:]))
