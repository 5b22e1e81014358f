#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""The device from a language with no sluice library."""
import errno
import os
import select
import signal
import subprocess
import threading

DEVICE = "/dev/sluice/py"


def chan(*words, check=True):
    subprocess.run(["sluice", "chan", words[0], "py", *words[1:]], check=check,
                   stderr=subprocess.DEVNULL)


def fresh(*options, flags=os.O_NONBLOCK):
    chan("rm", check=False)
    chan("create", *options)
    return os.open(DEVICE, os.O_RDONLY | flags), os.open(DEVICE, os.O_WRONLY | flags)


def error_of(call, *arguments):
    try:
        call(*arguments)
    except OSError as error:
        return error.errno


def events(fd):
    poller = select.poll()
    poller.register(fd)
    return sum(mask for _, mask in poller.poll(0))


def test_messages_keep_their_bounds():
    reader, writer = fresh("--capacity", "3", "--max-size", "5")
    assert error_of(os.read, reader, 9) == errno.EAGAIN
    assert error_of(os.write, writer, b"123456") == errno.EMSGSIZE
    assert os.writev(writer, [b"he", b"llo"]) == 5
    assert os.write(writer, b"") == 0
    assert os.write(writer, b"x") == 1
    assert error_of(os.write, writer, b"y") == errno.EAGAIN
    assert error_of(os.read, reader, 4) == errno.EMSGSIZE
    assert [os.read(reader, 9) for _ in range(3)] == [b"hello", b"", b"x"]


def test_poll():
    reader, writer = fresh("--capacity", "1")
    assert (events(reader), events(writer)) == (0, select.POLLOUT)
    os.write(writer, b"x")
    assert (events(reader), events(writer)) == (select.POLLIN, 0)
    chan("close")
    assert events(reader) == select.POLLIN
    assert error_of(os.write, writer, b"y") == errno.EPIPE
    assert os.read(reader, 9) == b"x"
    assert events(reader) == select.POLLIN | select.POLLHUP
    assert os.read(reader, 9) == b""


def test_edge_triggered_epoll_hears_the_library():
    reader, _ = fresh()
    epoll = select.epoll()
    epoll.register(reader, select.EPOLLIN | select.EPOLLET)
    for text in "one", "two", "three":
        chan("put", text)
        assert epoll.poll(20) == [(reader, select.EPOLLIN)]
        assert os.read(reader, 9) == text.encode()
        assert error_of(os.read, reader, 9) == errno.EAGAIN


def test_a_stream_is_like_a_pipe():
    reader, writer = fresh("--stream", "--capacity", "2", "--max-size", "4")
    assert os.write(writer, b"0123456789") == 8
    assert os.read(reader, 1) == b"0"
    assert os.read(reader, 99) == b"1234567"


def test_an_interrupted_write_is_not_delivered():
    def interrupt(*_):
        raise OSError(errno.EINTR, "interrupted")

    reader, writer = fresh("--capacity", "0", flags=0)
    signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, 0.2)
    assert error_of(os.write, writer, b"no") == errno.EINTR
    threading.Thread(target=os.write, args=(writer, b"yes")).start()
    assert os.read(reader, 9) == b"yes"


def test_the_largest_message():
    reader, writer = fresh("--capacity", "1", "--max-size", "64M")
    message = (os.urandom(4099) * 16384)[:64 << 20]
    assert os.write(writer, message) == len(message)
    assert os.read(reader, len(message)) == message


tests = [test for name, test in list(globals().items()) if name.startswith("test_")]
print(f"TAP version 13\n1..{len(tests)}", flush=True)
for number, test in enumerate(tests, 1):
    test()
    print("ok", number, test.__name__, flush=True)
chan("rm")
