"""Carries messages and arrays between processes. What a stranger's process sends is never read as a pickle."""

import socket
import struct
import time
from typing import Any

import orjson

from kernelindex.bench import arrays
from kernelindex.bench.arrays import Array, Layout
from kernelindex.format.limits import MIB
from kernelindex.format.serialise import to_json

MAX_MESSAGE_BYTES = 16 * MIB
_LENGTH = struct.Struct("<Q")


class Channel:
    """Its methods raise TimeoutError past the deadline, and ConnectionError if the other side is gone or garbled."""

    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        self.deadline: float | None = None
        """On the monotonic clock."""

    def send(self, **message: object) -> None:
        self.send_bytes(to_json(message))

    def receive(self) -> dict[str, Any]:
        try:
            message = orjson.loads(self.receive_bytes(MAX_MESSAGE_BYTES))
        except orjson.JSONDecodeError:
            message = None
        if not isinstance(message, dict):
            raise ConnectionError("The message is garbled.")
        return message

    def send_bytes(self, data: bytes) -> None:
        self._write(_LENGTH.pack(len(data)) + data)

    def receive_bytes(self, limit: int | None = None) -> bytearray:
        header = bytearray(_LENGTH.size)
        self._read(header)
        (length,) = _LENGTH.unpack(header)
        if limit and length > limit:
            raise ConnectionError("The message is too long.")
        data = bytearray(length)
        self._read(data)
        return data

    def send_array(self, array: Array) -> None:
        for (piece,) in arrays.pieces(array):
            raw = arrays.bytes_of(piece)
            self._write(raw.cpu().numpy() if arrays.is_tensor(raw) else raw)

    def receive_array(self, layout: Layout) -> Array:
        """Return a contiguous array of the layout's shape and dtype."""
        array = Layout(layout.library, layout.native_dtype, layout.shape, layout.device).allocate()
        for (piece,) in arrays.pieces(array):
            raw = arrays.bytes_of(piece)
            if not arrays.is_tensor(raw):
                self._read(raw)
            elif raw.is_cpu:
                self._read(raw.numpy())
            else:
                on_host = raw.new_empty(raw.shape, device="cpu")
                self._read(on_host.numpy())
                raw.copy_(on_host)
        return array

    def _write(self, data: Any) -> None:
        self._set_timeout()
        self.socket.sendall(data)

    def _read(self, into: Any) -> None:
        rest = memoryview(into)
        while len(rest):
            self._set_timeout()
            count = self.socket.recv_into(rest)
            if not count:
                raise ConnectionError("The other process has ended.")
            rest = rest[count:]

    def _set_timeout(self) -> None:
        remaining = None if self.deadline is None else self.deadline - time.monotonic()
        if remaining is not None and remaining <= 0:
            raise TimeoutError
        self.socket.settimeout(remaining)
