"""Seeded and short, unless FUZZ_EXAMPLES=5000 asks for a long run on fresh seeds."""

import os

from hypothesis import HealthCheck, settings

LONGER = int(os.environ.get("FUZZ_EXAMPLES", "0"))


def fuzz(examples: int) -> settings:
    return settings(
        max_examples=LONGER or examples,
        derandomize=not LONGER,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
