"""Messages between the pool and a worker: a length, then MessagePack."""

from typing import IO, TypeVar

from msgspec import msgpack

T = TypeVar("T")

Job = tuple[bytes, str]
"""A path, in bytes because a file's name need not be valid text, and a kind."""


def send(pipe: IO[bytes], message: object) -> None:
    data = msgpack.encode(message)
    pipe.write(len(data).to_bytes(4) + data)
    pipe.flush()


def receive(pipe: IO[bytes], shape: type[T]) -> T:
    """Raises EOFError if the other side has gone."""
    size = int.from_bytes(pipe.read(4))
    if not size or len(data := pipe.read(size)) < size:
        raise EOFError
    return msgpack.decode(data, type=shape)
