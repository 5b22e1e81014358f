#!/usr/bin/python3 -B
# SPDX-License-Identifier: MIT
"""sluice.Group."""

import array
import asyncio
import os
import signal
import threading
import traceback
import unittest

import harness
import numpy as np

import sluice


class Group(unittest.TestCase):
    def ranks(self, size, body, expected=None):
        name, pids = f"test-{os.getpid()}", []
        for rank in range(size):
            pids.append(os.fork())
            if not pids[-1]:
                try:
                    with sluice.Group(name, size, rank, harness.LONG) as group:
                        body(group, rank)
                except BaseException:
                    traceback.print_exc()
                    os._exit(1)
                os._exit(0)
        self.assertEqual(expected or [0] * size,
                         [os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) for pid in pids])

    def test_reductions(self):
        def body(group, rank):
            for dtype in "i1", "u2", "i8", "f2", "f4", "f8":
                values, out = np.full((3, 5), rank + 1, dtype), np.zeros((3, 5), dtype)
                group.allreduce(values, "max", out)
                self.assertEqual({3}, set(out.flat))
                group.scan(values, out=out)
                self.assertEqual({[1, 3, 6][rank]}, set(out.flat))
                group.reduce_scatter(values, out[0])
                self.assertEqual({6}, set(out[0]))
                group.reduce(values, 1, "prod")
                self.assertEqual({6 if rank == 1 else rank + 1}, set(values.flat))
            out = array.array("i", [0] * rank)
            group.reduce_scatter(array.array("i", [1, 2, 3]), out, sizes=[0, 1, 2])
            self.assertEqual([[], [3], [6, 9]][rank], list(out))
        self.ranks(3, body)

    def test_moving_bytes(self):
        def body(group, rank):
            text, one, two, three = b"ab"[rank:rank + 1], bytearray(1), bytearray(2), bytearray(3)
            group.broadcast(b"x" if rank else one, 1)
            self.assertEqual(b"\0" if rank else b"x", one)
            group.allgather(text, two)
            group.allgather(text * (rank + 1), three, sizes=[1, 2])
            self.assertEqual((b"ab", b"abb"), (two, three))
            group.scatter(None if rank else b"cd", one)
            group.gather(one, two if rank else None, 1)
            self.assertEqual(b"cd" if rank else b"ab", two)
            group.alltoall([b"ef", b"gh"][rank], two)
            self.assertEqual([b"eg", b"fh"][rank], two)
            if rank:
                self.assertEqual((0, 7, 2), group.recv(three))
            else:
                group.send(b"hi", 1, 7)
            group.barrier()
        self.ranks(2, body)

    def test_a_wrong_buffer_is_refused_and_the_group_goes_on(self):
        def body(group, rank):
            self.assertRaisesRegex(ValueError, "needs 4", group.allgather, b"ab", bytearray(3))
            self.assertRaisesRegex(ValueError, "add up", group.allgather, b"a", bytearray(3),
                                   sizes=[1, 1])
            self.assertRaisesRegex(ValueError, "no operation", group.allreduce, bytearray(1), "add")
            self.assertRaises(BufferError, group.allreduce, b"read only")
            self.assertRaises(ValueError, group.allreduce, np.zeros(4)[::2])
            self.assertRaises(TypeError, group.allreduce, np.zeros(4, complex))
            group.barrier()
        self.ranks(2, body)

    def test_asyncio_and_dropped_requests(self):
        async def tasks(group, rank):
            values, got = [np.full(1000, n) for n in range(40)], bytearray(1)
            requests = [group.allreduce(each, wait=False) for each in values][-1:]
            requests += [group.recv(got, wait=False), group.send(b"x", 1 - rank, wait=False)]
            results = await asyncio.gather(*requests)
            self.assertEqual((1 - rank, 0, 1), results[1])
            self.assertEqual(list(range(0, 80, 2)), [each[-1] for each in values])
            group.barrier()
        self.ranks(2, lambda group, rank: asyncio.run(tasks(group, rank)))

    def test_a_death_and_ctrl_c(self):
        def body(group, rank):
            if rank:
                group.recv(bytearray(1))
                os.kill(os.getpid(), signal.SIGKILL)
            request = group.barrier(wait=False)
            self.assertRaises(TimeoutError, request.wait, 0.01)
            with self.assertRaises(KeyboardInterrupt):
                threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
                request.wait()
            group.send(b"x", 1)
            self.assertRaisesRegex(OSError, "rank 1 died", request.wait)
        self.ranks(2, body, [0, -9])


if __name__ == "__main__":
    harness.main()
