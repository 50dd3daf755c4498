"""Prints each figure beside its target, and exits 1 if any target is missed."""

import sys

from tests.bench import (  # noqa: F401
    app,
    bundle,
    contacts,
    drive,
    engine,
    events,
    fleet,
    gmail,
    imports,
    mail,
    mail_two_way,
    quota,
    search,
    tracing,
    window,
    yuque,
)
from tests.bench.harness import BENCHMARKS, missed

if unknown := set(sys.argv[1:]) - BENCHMARKS.keys():
    sys.exit(f"No such benchmark: {', '.join(unknown)}. Choose from: {', '.join(BENCHMARKS)}")
for name in sys.argv[1:] or BENCHMARKS:
    print(f"\n{name}: {BENCHMARKS[name].__doc__}", flush=True)
    BENCHMARKS[name]()
sys.exit(f"\nMissed: {'; '.join(missed)}" if missed else 0)
