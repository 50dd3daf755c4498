"""The services in memory, taking changes, and losing replies when a test says so."""

from desktopsync.core.change import Create, Discard, Pushed, Relocate, Stale, Update
from desktopsync.core.errors import ItemRejected, Transient
from desktopsync.core.model import Collection, Failed, Gone, Retag
from desktopsync.core.source import Writable
from tests.engine.fake import Service
from tests.engine.fake_drive import Drive


class Pushing:
    lose_replies = 0
    refuses = b"refuse me"

    def push_size(self, change):
        return 3

    def check(self, collection, change):
        pass

    def push(self, collection, changes):
        for change in changes:
            self.before_push(change)
            try:
                receipt = self._apply(collection, change)
            except ItemRejected as error:
                receipt = Failed(change.id, error)
            self.pushed.append(change)
            if self.lose_replies:
                self.lose_replies -= 1
                raise Transient("The reply was lost.")
            yield receipt

    def before_push(self, change):
        pass

    def _read(self, body):
        if self.refuses in (content := body.read()):
            raise ItemRejected("The server refuses it.")
        return content


class WritableMail(Pushing, Service, Writable):
    def __init__(self, **counts):
        super().__init__(Trash=0, **counts)
        self.pushed = []

    def collections(self):
        return [
            Collection(c.id, c.path, c.token, bin="trash" if c.id == "Trash" else "")
            for c in super().collections()
        ]

    def make_folders(self, paths):
        for path in paths:
            self.folders.setdefault("/".join(path), {})
            yield path, None

    def _apply(self, collection, change):
        folder, messages = collection.id, self.folders[collection.id]
        if isinstance(change, Create):
            body = self._read(change.body).replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
            for id, message in messages.items() if change.again else ():
                if message[0] == body:
                    return Pushed(change.id, id, found=True)
            return Pushed(
                change.id, self.deliver(folder, body, change.tags, int(change.body.modified_at))
            )
        if change.id not in messages:
            return Gone(change.id)
        if isinstance(change, Retag):
            self.tag(folder, change.id, *(messages[change.id][1] - change.remove) | change.add)
        else:
            self.move(folder, change.id, "Trash" if isinstance(change, Discard) else change.to.id)
        return Pushed(change.id)


class WritableDrive(Pushing, Drive, Writable):
    def __init__(self):
        super().__init__()
        self.pushed, self.trash = [], []

    def contents(self):
        return sorted(node["body"] for node in self.nodes.values() if node["body"] is not None)

    def _apply(self, collection, change):
        if isinstance(change, Create):
            return self._create(change)
        if (id := change.id) not in self.nodes:
            return Gone(id)
        if isinstance(change, Relocate):
            if change.file.parent in self.below(id) or change.file.parent not in {
                None,
                *self.nodes,
            }:
                raise ItemRejected("It cannot go there.")
            self.set(id, title=change.file.title, parent=change.file.parent)
        elif self._entry(id, 0).version != change.entry.version:
            return Stale(id)
        elif isinstance(change, Update):
            self.set(id, body=self._read(change.body))
        else:
            self.trash += [node["body"] for node in self.delete(id).values()]
            return Pushed(id)
        return Pushed(id, entries=[self._entry(id, 0)])

    def _create(self, change):
        for id, node in self.nodes.items() if change.again else ():
            if node.get("key") == change.id:
                return Pushed(change.id, id, True, [self._entry(id, 0)])
        id = self.add(
            change.file.title, change.body and self._read(change.body), change.file.parent
        )
        self.nodes[id]["key"] = change.id
        return Pushed(change.id, id, entries=[self._entry(id, 0)])
