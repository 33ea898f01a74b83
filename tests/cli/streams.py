"""Sends streams to a daemon over TCP."""

import socket

import pytest
from filterbank import (
    HEADER,
    TONE_HZ_S,
    TONE_MHZ,
    sigproc_header,
)

TCP = "{tcp: '127.0.0.1:0'}"
SHAPE = {"nchans": 2003, "nifs": 1, "nbits": 32}
BURSTS = [
    "--channels",
    256,
    "--channel-hz",
    3343750,
    "--tsamp",
    0.001,
    "--spectra",
    12345,
    "--pulses",
    4,
    "--dm",
    400,
]
LIMITS = "search: {pulse: {dm_max: 500}, drift: {max_rate: 1, window_s: 160}}"


def connect(daemon, content=b""):
    connection = socket.create_connection(daemon.address("tcp"), timeout=120)
    connection.sendall(content)
    return connection


def reply_on(connection):
    with connection, connection.makefile("rb") as replies:
        return replies.readline().decode()


def finish(connection, content=b""):
    connection.sendall(content)
    connection.shutdown(socket.SHUT_WR)
    return reply_on(connection)


def stream(daemon, content):
    return finish(connect(daemon, content))


def as_stream(data, **fields):
    return sigproc_header(HEADER | SHAPE | fields) + data.astype("<f4").tobytes()


def is_the_tone(line):
    return line["frequency_mhz"] == pytest.approx(TONE_MHZ, abs=2e-6) and line["drift_hz_s"] == pytest.approx(
        TONE_HZ_S, abs=0.02
    )
