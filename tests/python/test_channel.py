#!/usr/bin/python3 -B
# SPDX-License-Identifier: MIT
"""sluice.Channel."""

import asyncio
import errno
import os
import queue
import random
import signal
import subprocess
import tempfile
import threading
import unittest

import harness
import sluice
from harness import LONG


def serve(channel):
    while True:
        with channel.acquire() as request:
            if request.value == b"die" and request.deliveries == 1:
                os.kill(os.getpid(), signal.SIGKILL)
            request.reply(request.value * 2)


def start_server(channel, method="fork"):
    sluice.get_context(method).Process(target=serve, args=(channel,), daemon=True).start()


class Channels(unittest.TestCase):
    def setUp(self):
        self.folder = os.environ["SLUICE_DIR"] = self.enterContext(tempfile.TemporaryDirectory())

    def test_a_name_is_shared_with_the_command(self):
        def command(*words, **options):
            return subprocess.run([f"{harness.BUILD}/sluice", "chan", *words], check=True,
                                  stdout=subprocess.PIPE, **options).stdout

        with sluice.Channel("jobs") as channel:
            command("put", "jobs", input=b"from the shell\n")
            self.assertEqual(channel.get(timeout=LONG).rstrip(), b"from the shell")
            sluice.Channel("jobs").put(bytearray(b"from Python"))
            sluice.Channel.open(f"{self.folder}/jobs").close()
            self.assertEqual(command("take", "jobs").rstrip(), b"from Python")
        self.assertRaisesRegex(ValueError, "freed", channel.get)
        self.assertIn("jobs", sluice.Channel.names())
        self.assertRaises(FileExistsError, sluice.Channel, "jobs", exist_ok=False)
        sluice.Channel.unlink("jobs")
        self.assertRaisesRegex(FileNotFoundError, "jobs", sluice.Channel.open, "jobs")

    def test_bad_input(self):
        channel = sluice.Channel(max_size=10)
        self.assertRaises(TypeError, channel.put, "text")
        self.assertRaisesRegex(ValueError, "limit of 10 bytes", channel.put, bytes(11))
        self.assertRaisesRegex(ValueError, "capacity", sluice.Channel, capacity=-1)
        self.assertRaises(OSError, sluice.Channel, "a\0b")
        self.assertEqual(sluice.Channel.names(), [])

    def test_bytes_that_are_no_object_are_refused(self):
        raw, rng = sluice.Channel("mixed"), random.Random(1)
        objects = sluice.Channel.open("mixed", objects=True)
        raw.put(b"hello")
        self.assertRaisesRegex(ValueError, "not an object", objects.get)
        sent = [1, 2 ** 40, (2.5, "text"), {b"key": None}]
        objects.put(sent)
        whole = raw.get()
        for size in range(len(whole)):
            raw.put(whole[:size])
            self.assertRaises(ValueError, objects.get)
        for _ in range(2000):
            raw.put(bytes(rng.choice([0, 1, 2, *range(0x80, 0x88), 0x89, 0x8a, 0x8b])
                          for _ in range(rng.randrange(20))))
            try:
                objects.get()
            except (ValueError, TypeError):
                pass
        raw.put(whole)
        self.assertEqual(objects.get(), sent)

    def test_the_ends(self):
        clean, failed, bound = sluice.Channel(), sluice.Channel(), sluice.Channel()
        clean.put(b"last")
        clean.close()
        self.assertEqual(list(clean), [b"last"])
        self.assertRaises(BrokenPipeError, clean.put, b"")
        failed.close("no tea")
        self.assertRaisesRegex(ConnectionAbortedError, "no tea", failed.get)
        sluice.get_context("fork").Process(target=bound.bind).start()
        with self.assertRaises(OSError) as caught:
            bound.get(timeout=LONG)
        self.assertEqual(caught.exception.errno, errno.EOWNERDEAD)

    def test_a_rendezvous(self):
        channel = sluice.Channel(capacity=0)
        self.assertRaises(queue.Full, channel.put, b"", timeout=0.001)
        for size in 1, 50000:
            threading.Thread(target=channel.put, args=(bytes(size),)).start()
            self.assertEqual(channel.get(timeout=LONG), bytes(size))

    def test_broadcast(self):
        channel = sluice.Channel(capacity=4, broadcast=True, objects=True)
        steady, lagging = channel.subscribe(), channel.subscribe(lag=True)
        for i in range(20):
            channel.put((i, "x" * 1000 * i))
            self.assertEqual(steady.get(False), (i, "x" * 1000 * i))
        channel.close()
        got = list(lagging)
        self.assertEqual((got[-1], len(got) + lagging.missed()), ((19, "x" * 19000), 20))

    def test_a_call_outlives_its_server(self):
        channel = sluice.Channel(max_size=1 << 20)
        self.assertRaises(TimeoutError, channel.call, b"nobody", 0.001)
        start_server(channel)
        start_server(channel, "spawn")
        for request in b"", b"ab", b"die", b"c" * 300000:
            self.assertEqual(channel.call(request, LONG), request * 2)

    def test_stat_and_participants(self):
        channel = sluice.Channel(capacity=8)
        channel.put(b"one")
        channel.put(b"two")
        message = channel.acquire()
        stat = channel.stat()
        self.assertEqual((stat.capacity, stat.length, stat.held, stat.put), (8, 1, 1, 2))
        self.assertEqual([(p.pid, p.held) for p in channel.participants()], [(os.getpid(), 1)])
        del message
        with channel.acquire() as message:
            self.assertEqual((message.value, message.deliveries), (b"one", 2))
        self.assertRaises(ValueError, message.release)


class Asyncio(unittest.IsolatedAsyncioTestCase):
    async def test_calls_share_one_thread(self):
        channel = sluice.Channel(capacity=16)
        with self.assertRaises(TimeoutError):
            await asyncio.wait_for(channel.call_async(b"nobody"), 0.01)
        requests = [b"x" * i for i in range(300)]
        calls = asyncio.gather(*map(channel.call_async, requests))
        await asyncio.sleep(0.01)
        self.assertLessEqual(threading.active_count(), 3)
        start_server(channel)
        self.assertEqual(await calls, [request * 2 for request in requests])

    async def test_iteration(self):
        channel = sluice.Channel()
        asyncio.get_running_loop().call_later(0.01, channel.put, b"one")
        asyncio.get_running_loop().call_later(0.02, channel.close)
        self.assertEqual([message async for message in channel], [b"one"])


if __name__ == "__main__":
    harness.main()
