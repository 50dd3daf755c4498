"""Services load their libraries late, each on its own thread.

`import a.b` locks `a.b` and then loads `a`. If `a` loads `a.b`, and another thread has begun with
`a`, each waits for the other, and Python ends that with an ImportError.
"""

import ast
from pathlib import Path

import desktopsync

LOAD_THEIR_PARTS = {"icalendar", "vobject", "markdown_it", "requests", "urllib3", "keyring"}


def run_imports(node):
    if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        return
    if isinstance(node, ast.ImportFrom):
        yield node.module or ""
    elif isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    for child in ast.iter_child_nodes(node):
        yield from run_imports(child)


def test_a_library_is_named_before_its_parts():
    too_early = []
    for file in Path(desktopsync.__file__).parent.rglob("*.py"):
        waiting = set(LOAD_THEIR_PARTS)
        for module in run_imports(ast.parse(file.read_text(encoding="utf-8"))):
            library, _, part = module.partition(".")
            if part and library in waiting:
                too_early.append(f"{file}: {module}")
            waiting.discard(library)
    assert too_early == []
