"""A stand-in for Google that speaks real HTTP on loopback.

Its consent page works in a browser. A script signs in by fetching the sign-in address with
`&user=ADDRESS` added, and following the redirect. With `Wire.LOST` a call is carried out and its
reply never comes. Gmail's uploads must be multipart, and its searches take `after:`, `before:`,
`larger:`, `smaller:` and `rfc822msgid:`. Where Google does not document its behaviour, an attribute
of the mailbox or the workspace chooses it, such as `echoes_writes` or `shares_ids`.

`GoogleSimulator.imap` starts Gmail's IMAP over TLS, with XOAUTH2, its own byte cap, the connection
limit and just the commands that the fast route uses. Give its `port` and `ca_file` to the account
as `imap_port` and `imap_ca_file`, with `imap_host: 127.0.0.1`.
"""

from desktopsync.demo.google.errors import api_error
from desktopsync.demo.google.mailbox import Mailbox
from desktopsync.demo.google.quota import Limits
from desktopsync.demo.google.simulator import GoogleSimulator
from desktopsync.demo.server import Reply, Wire

__all__ = ["GoogleSimulator", "Limits", "Mailbox", "Reply", "Wire", "api_error"]
