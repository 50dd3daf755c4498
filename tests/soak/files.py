"""The copy's files, as people change them. Nothing here uses the product's readers."""

import os
import re

from tests.soak.model import Found


def key_in(content, otherwise):
    found = re.search(rb"k\d{6}", content)
    return found[0].decode() if found else f"stray {otherwise}"


def save(path, content, temporary=None, mode=0o600):
    """As editors do it, so that a full disk leaves the old file whole."""
    temporary = temporary or path.with_name(f".~{path.name}")
    try:
        temporary.write_bytes(content)
        temporary.chmod(mode)
        os.replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


def with_field(content, name, value):
    line = rf"(?m)^({name}(;[^:\r]*)?:)[^\r]*"
    text, count = re.subn(line, rf"\g<1>{value}", content.decode(), count=1)
    assert count, text
    return text.encode()


class _Directory:
    def __init__(self, top):
        self._top = top

    def read(self):
        for directory, folders, names in os.walk(self._top):
            folders[:] = sorted(set(folders) - {".git", ".yuque"})
            for name in sorted(
                set(names) - {"displayname", "color", "SUMMARY.md", "yuque-pages.json"}
            ):
                path = self._top / directory / name
                content = path.read_bytes()
                key = key_in(content, path)
                yield Found(key, self._fields(path, content.decode(errors="replace")), path)

    def delete(self, found):
        found.handle.unlink()


class Documents(_Directory):
    """Drive's files and Yuque's pages."""

    def add(self, key, fields):
        save(self._top / fields["path"], fields["text"].encode())

    def change(self, found, name, value):
        if name == "path":
            found.handle.rename(self._top / value)
        else:
            save(found.handle, value.encode())

    def _fields(self, path, text):
        return {"text": text, "path": path.relative_to(self._top).as_posix()}


class Records(_Directory):
    """Events and contacts. Their fields are named as their lines are."""

    def __init__(self, top, suffix, template):
        super().__init__(top)
        self._suffix, self._template = suffix, template

    def add(self, key, fields):
        text = self._template.format(key=key, **fields).replace("|", "\r\n")
        save(self._top / f"{key}{self._suffix}", text.encode())

    def change(self, found, name, value):
        save(found.handle, with_field(found.handle.read_bytes(), name, value))

    def _fields(self, path, text):
        return self.fields(text)

    def fields(self, text):
        names = re.findall(r"\{([A-Z]+)\}", self._template)
        text = re.sub(r"(?s)BEGIN:VALARM.*?END:VALARM", "", text)
        return {n: "+".join(re.findall(rf"(?m)^{n}(?:;[^:\r]*)?:([^\r]*)", text)) for n in names}
