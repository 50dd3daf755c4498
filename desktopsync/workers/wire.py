"""Messages between the pool and a worker: a length, then MessagePack."""

from collections.abc import Callable
from functools import cache
from inspect import signature
from typing import IO, Any, get_type_hints

from msgspec import Raw, Struct, msgpack

from desktopsync.core.messages import Message, Wording, pack, unpack


class Call(Struct, array_like=True):
    module: str
    name: str
    arguments: list[Raw]
    seconds: float


class Failure(Struct, array_like=True):
    kind: str
    """The name of a class in `core.errors`, or else of whatever was raised."""
    message: Wording = ""
    remedy: Wording = ""
    errno: int | None = None


class Answer(Struct, array_like=True):
    result: Raw = Raw(msgpack.encode(None))
    failure: Failure | None = None


def encode(value: object) -> Raw:
    return Raw(msgpack.encode(value, enc_hook=_packed))


def decode(data: bytes | Raw, shape: Any) -> Any:
    return msgpack.decode(data, type=shape, dec_hook=lambda _, saved: unpack(saved))


@cache
def shapes(function: Callable[..., object]) -> tuple[list[Any], Any]:
    """The types of its arguments, and of its result."""
    hints = get_type_hints(function)
    return [hints[name] for name in signature(function).parameters], hints["return"]


def send(pipe: IO[bytes], message: Call | Answer) -> None:
    data = encode(message)
    pipe.write(len(data).to_bytes(4))
    pipe.write(data)
    pipe.flush()


def receive(pipe: IO[bytes]) -> bytes:
    """Raises EOFError if the other side has gone."""
    size = int.from_bytes(pipe.read(4))
    if not size or len(data := pipe.read(size)) < size:
        raise EOFError
    return data


def _packed(value: object) -> str:
    if not isinstance(value, Message):
        raise TypeError(f"A {type(value).__name__} cannot pass to or from a worker.")
    return pack(value)
