"""The other side of the example connector: what its owner does to the notes."""

import json


class Notebooks:
    def __init__(self, root, owner, *names):
        self.root = root
        for name in names:
            (root / name).mkdir(parents=True)
        (root / "owner").write_text(owner)

    def put(self, notebook, id, title, text):
        (self.root / notebook / f"{id}.json").write_text(json.dumps({"title": title, "text": text}))

    def notes(self):
        """Each one's notebook, title and text."""
        files = self.root.glob("[!.]*/*.json")
        return sorted((f.parent.name, *json.loads(f.read_bytes()).values()) for f in files)
