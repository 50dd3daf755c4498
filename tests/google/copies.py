"""A Gmail account and its copy, in one form."""

import json


def mail_files(top):
    return [path for path in top.rglob("*") if path.parent.name in ("cur", "new", "tmp")]


def on_disk(copy):
    """Each message as (bytes, folder, flags, time, labels)."""
    lines = map(json.loads, (copy / "Mail/labels.jsonl").read_bytes().splitlines())
    labels = {line["file"]: line["labels"] for line in lines}
    found = []
    for path in mail_files(copy / "Mail"):
        stem, _, flags = path.name.partition(":2,")
        folder, time = path.parent.parent.name, path.stat().st_mtime
        found.append((path.read_bytes(), folder, flags, time, labels.pop(stem, [])))
    assert labels == {}
    return sorted(found)


def in_cloud(box):
    folders = {"TRASH": "Trash", "SPAM": "Spam", "DRAFT": "Drafts", "INBOX": "Inbox"}
    found = []
    for message in box.messages.values():
        has = message.labels
        otherwise = "Sent" if "SENT" in has else "Archive"
        folder = next((folders[label] for label in folders if label in has), otherwise)
        flags = "D" * ("DRAFT" in has) + "F" * ("STARRED" in has) + "S" * ("UNREAD" not in has)
        names = sorted(box.labels[label] for label in has - {"UNREAD", "STARRED"})
        found.append((message.raw, folder, flags, message.arrived_ms // 1000, names))
    return sorted(found)
