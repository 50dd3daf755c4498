"""A small connector to learn from. Its "service" is a directory of notebooks on this computer.

To try it, copy this folder into desktopsync/connectors/ and add "notes" to KINDS in
desktopsync/core/registry.py.
"""

from desktopsync.connectors.notes.settings import NotesAccount

from desktopsync.core.registry import Content, Field, Provider, ServiceSpec

PROVIDER = Provider(
    title="Notes",
    icon="file",
    account=NotesAccount,
    about="Your notebooks, as text files",
    layout="Each notebook becomes a folder, with a file for each note.",
    fields=(Field("directory", "Where the notebooks are", directory=True),),
    login="login:log_in",
    services=(
        ServiceSpec(
            name="notes",
            title="Notes",
            content=Content.FILES,
            source="source:NotesSource",
            two_way=True,
        ),
    ),
)
