"""Check the OAuth clients for a bundle, and write them as it reads them; packaging/build runs it.

clients.py FOLDER [--google-client=FILE] [--microsoft-client-id=ID]
"""

import argparse
import sys
from pathlib import Path

import msgspec

from desktopsync.config import built_in
from desktopsync.connectors.google.auth.client import read_client_file
from desktopsync.connectors.mail.microsoft import check_client_id
from desktopsync.core.errors import BadInput

parser = argparse.ArgumentParser(usage=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("--google-client", type=Path)
parser.add_argument("--microsoft-client-id", type=str.strip)
given = parser.parse_args()

try:
    if given.google_client is not None:
        client = {"installed": read_client_file(given.google_client)}
        (given.folder / built_in.GOOGLE_FILE).write_bytes(msgspec.json.encode(client))
    if given.microsoft_client_id is not None:
        check_client_id(given.microsoft_client_id)
        (given.folder / built_in.MICROSOFT_FILE).write_text(given.microsoft_client_id)
except BadInput as error:
    sys.exit(f"Nothing was built. {error}")
