"""Trials share one input, which may be a file, or a pipe that is silent or has no end."""

import os
import threading

from engine.sandbox.shared_input import SharedInput


def reader_of(shared, stop):
    reading, writing = os.pipe()
    shared.send_to(writing, stop)
    return os.fdopen(reading, "rb")


def test_a_file_is_sent_whole_each_time_and_wound_back(tmp_path):
    content = os.urandom(300_000)
    (tmp_path / "input").write_bytes(b"read " + content)
    with (tmp_path / "input").open("rb", buffering=0) as file:
        file.read(5)
        shared = SharedInput(file.fileno())
        with reader_of(shared, threading.Event()) as first, reader_of(shared, threading.Event()) as second:
            assert (first.read(), second.read()) == (content, content)
        shared.close()
        assert file.tell() == 5


def test_a_silent_pipe_holds_nothing_up():
    source, silent = os.pipe()
    shared, stop = SharedInput(source), threading.Event()
    with reader_of(shared, stop) as reader:
        stop.set()
        assert reader.read() == b""
    shared.close()
    os.close(silent)
    os.close(source)


def test_input_that_no_trial_takes_is_not_read(tmp_path):
    with (tmp_path / "input").open("w+b", buffering=0) as file:
        file.truncate(50_000_000)
        shared = SharedInput(file.fileno())
        with reader_of(shared, threading.Event()) as reader:
            assert reader.read(10) == bytes(10)
        assert file.tell() < 2_000_000
        shared.close()
