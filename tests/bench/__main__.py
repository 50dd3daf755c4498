"""tests/bench/run [--quick] [NAME...]

Prints each figure beside its target, and exits 1 if a target is missed or a benchmark cannot run.
--quick is `wide:usual status imap_far`, one round each. SEED repeats a run's data, and SCALE
multiplies the sizes of most benchmarks.
"""

import random
import sys
import traceback

from tests.bench import (  # noqa: F401
    app,
    bundle,
    dav,
    drive,
    engine,
    exchange,
    export,
    feed,
    fleet,
    gmail,
    import_files,
    imports,
    library,
    mail,
    mail_two_way,
    newcomer,
    outlook,
    quota,
    reading,
    search,
    soak,
    tracing,
    undo,
    undo_api,
    undo_log,
    undo_window,
    wide,
    window,
    yuque,
)
from tests.bench.harness import BENCHMARKS, SEED, Missing, missed, unwind_on_sigterm

if "--help" in sys.argv:
    print(__doc__, *(f"{name}: {each.__doc__}" for name, each in BENCHMARKS.items()), sep="\n")
    sys.exit()
known = {*BENCHMARKS, *(name for name in sys.argv if name.startswith("wide:"))}
if unknown := set(sys.argv[1:]) - known:
    sys.exit(f"No such benchmark: {', '.join(unknown)}. Choose from: {', '.join(BENCHMARKS)}")
unwind_on_sigterm()
print(f"SEED={SEED}")
for name, *parts in (each.split(":") for each in sys.argv[1:] or BENCHMARKS):
    print(f"\n{name}: {BENCHMARKS[name].__doc__.splitlines()[0]}", flush=True)
    random.seed(SEED)
    try:
        BENCHMARKS[name](*parts)
    except Missing as error:
        print(f"  NOT RUN: {error}", flush=True)
        missed.append(f"{name} was not run")
    except Exception:
        traceback.print_exc()
        missed.append(f"{name} failed")
sys.exit(f"\nMissed, with SEED={SEED}: {'; '.join(missed)}" if missed else 0)
