"""What every part of config.yaml is made of."""

from collections.abc import Callable
from typing import Annotated, Any, ClassVar

from msgspec import Meta, Struct

Count = Annotated[int, Meta(ge=1, le=10**15)]
Concurrency = Annotated[int, Meta(ge=1, le=64)]
Seconds = Annotated[float, Meta(gt=0, le=10**8)]
Share = Annotated[float, Meta(gt=0, le=1)]
Margin = Annotated[float, Meta(ge=0, lt=1)]
Factor = Annotated[float, Meta(ge=1, le=1000)]
Text = Annotated[str, Meta(min_length=1)]
Port = Annotated[int, Meta(ge=1, le=65_535)]


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    checks: ClassVar[dict[str, Callable[[Any], object]]] = {}
    """For settings that must be more than their type says. Each gives the value to use."""
