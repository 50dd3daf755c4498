"""Private servers other than Dovecot, on loopback. Every mail port is TLS from the start."""

import contextlib
import http.client
import imaplib
import itertools
import os
import shlex
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Self

from tests.rig import mailrig
from tests.rig.httprelay import Reply, Request, exchange
from tests.rig.mailrig import HOST, PASSWORD
from tests.rig.unpacked import top_of

_PATIENCE_S = 30
_USERS = itertools.count(1)


class OtherServer(ABC):
    """Runs in the empty folder `root`, whose path must be short enough for sockets."""

    name: str
    protocols = ("imaps", "pop3s")
    """It has a port for each, as an attribute of that name."""
    prefix = ""
    """Of every folder's name but INBOX."""
    _domain = ""

    def __init__(self, root: Path) -> None:
        self.root, self.ca_file, self._top = root, root / "ca.pem", self.files()
        self._owner = mailrig._mail_owner()
        libraries = sorted({str(path.parent) for path in self._top.rglob("lib*.so*")})
        self._environment = {"PATH": os.defpath, "LD_LIBRARY_PATH": ":".join(libraries)}
        self.ports = dict(
            zip(self.protocols, mailrig._free_ports(len(self.protocols)), strict=True)
        )
        vars(self).update(self.ports)

    @classmethod
    def files(cls) -> Path:
        """Missing until it is fetched."""
        return top_of(cls.name)

    def __enter__(self) -> Self:
        mailrig._make_certificates(self.root)
        (self.root / "home").mkdir()
        command = self._set_up()
        _hand_over(self.root)
        with (self.root / "server.log").open("ab") as log:
            self._process = subprocess.Popen(
                command,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        deadline = time.monotonic() + _PATIENCE_S
        while self._process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError):
                for port in self.ports.values():
                    socket.create_connection((HOST, port)).close()
                return self
            time.sleep(0.05)
        self.__exit__()
        said = (self.root / "server.log").read_text()[-2000:]
        raise RuntimeError(f"{self.name} did not start:\n{said}")

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait(_PATIENCE_S)

    def new_user(self) -> str:
        """The name to log in with. The mailbox is empty."""
        self._add_user(name := f"user{next(_USERS)}")
        return name + self._domain

    def connect(self, user: str) -> imaplib.IMAP4:
        context = ssl.create_default_context(cafile=self.ca_file)
        client = imaplib.IMAP4_SSL(HOST, self.ports["imaps"], ssl_context=context, timeout=60)
        # imaplib writes a literal in two parts, and the second would wait 40 ms.
        client.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.login(user, PASSWORD)
        return client

    @abstractmethod
    def _set_up(self) -> list[str | Path]:
        """Writes its settings, and returns the command that runs it."""

    @abstractmethod
    def _add_user(self, name: str) -> None: ...


def _hand_over(tree: Path) -> None:
    mailrig._hand_over(tree, *tree.rglob("*"))


_CYRUS = """\
cyrus_user: {owner}
admins: admin
servername: localhost
configdirectory: {root}/state
defaultpartition: default
partition-default: {root}/home
sievedir: {root}/sieve
altnamespace: yes
unixhierarchysep: yes
autocreate_quota: 0
delete_mode: immediate
skiplist_unsafe: yes
sasl_pwcheck_method: auxprop
sasl_auxprop_plugin: sasldb
sasl_sasldb_path: {root}/sasldb
sasl_mech_list: PLAIN LOGIN
tls_server_cert: {root}/server.pem
tls_server_key: {root}/server.key
httpmodules: caldav carddav
caldav_allowscheduling: on
defaultdomain: localhost
calendar_user_address_set: localhost
sendmail: {root}/sendmail
"""
_SENDMAIL = """\
#!/bin/sh
printf '220 localhost\\r\\n'
while IFS= read -r line; do
  case $line in
    DATA*) printf '354 Go on\\r\\n'; sed -u '/^\\..$/q' >>{root}/mailed; printf '250 Kept\\r\\n' ;;
    QUIT*) printf '221 Bye\\r\\n'; exit ;;
    *) printf '250 localhost\\r\\n' ;;
  esac
done
"""
_CYRUS_MASTER = """\
START {{
  recover cmd="{programs}/ctl_cyrusdb -C {config} -r"
}}
SERVICES {{
{services}
}}
DAEMON {{
  idled cmd="{programs}/idled -C {config}"
}}
"""


class Cyrus(OtherServer):
    """Fastmail's server, with its own QRESYNC, LIST-STATUS and COMPRESS.

    It refuses an upload with a malformed header, and turns 8-bit bytes in a header into `X`.
    Its calendars send invitations: to its own users, and to others through `mailed`.
    """

    name = "cyrus"
    protocols = ("imaps", "pop3s", "https")
    calendar_home, book_home = "/dav/calendars/user/{user}/", "/dav/addressbooks/user/{user}/"

    def _set_up(self) -> list[str | Path]:
        root, programs = self.root, self._top / "usr/lib/cyrus/bin"
        config, master = root / "imapd.conf", root / "cyrus.conf"
        for folder in ("state/db", "state/socket", "sieve"):
            (root / folder).mkdir(parents=True)
        config.write_text(_CYRUS.format(root=root, owner=self._owner.pw_name))
        (root / "sendmail").write_text(_SENDMAIL.format(root=root))
        (root / "sendmail").chmod(0o755)
        (root / "mailed").touch()
        self._context = ssl.create_default_context(cafile=self.ca_file)
        services = "\n".join(
            f'  {name} cmd="{programs}/{name.removesuffix("s")}d -C {config} -s"'
            f' listen="{HOST}:{port}" proto="tcp4"'
            for name, port in self.ports.items()
        )
        master.write_text(_CYRUS_MASTER.format(programs=programs, config=config, services=services))
        self._add_user("admin")
        return [programs / "master", "-D", "-C", config, "-M", master, "-p", root / "master.pid"]

    def _add_user(self, name: str) -> None:
        command = [self._top / "usr/sbin/saslpasswd2", "-p", "-c", "-f", self.root / "sasldb"]
        command += ["-u", "localhost", name]
        subprocess.run(command, input=PASSWORD, text=True, env=self._environment, check=True)

    def forward(self, request: Request) -> Reply:
        address = HOST, self.ports["https"]
        return exchange(
            http.client.HTTPSConnection(*address, timeout=60, context=self._context), request
        )

    def mailed(self) -> bytes:
        """All that it has handed to sendmail, which sends nothing on."""
        return (self.root / "mailed").read_bytes()

    def wipe(self, user: str) -> None:
        """The mailbox begins anew, with another UIDVALIDITY."""
        with self.connect("admin") as admin:
            admin.setacl(f"user/{user}", "admin", "lx")
            assert admin.delete(f"user/{user}")[0] == admin.create(f"user/{user}")[0] == "OK"


class Courier(OtherServer):
    """No MOVE, CONDSTORE, LITERAL+ or UIDNEXT. RETR marks a message as read for good."""

    name = "courier"
    prefix = "INBOX."

    def _set_up(self) -> list[str | Path]:
        login = Path(__file__).with_name("courier_login.py")
        ports = map(str, self.ports.values())
        return [sys.executable, "-I", login, self._top, self.root, PASSWORD, *ports]

    def _add_user(self, name: str) -> None:
        home = self.root / "home" / name
        for folder, part in itertools.product(("", ".Trash"), ("cur", "new", "tmp")):
            (home / "Maildir" / folder / part).mkdir(parents=True)
        _hand_over(home)

    def wipe(self, user: str) -> None:
        """The mailbox begins anew, with another UIDVALIDITY."""
        maildir = self.root / "home" / user / "Maildir"
        validity = int((maildir / "courierimapuiddb").read_text().split()[1]) + 1000
        shutil.rmtree(maildir)
        self._add_user(user)
        # Left to itself it takes the time in seconds, which may not have moved.
        (maildir / "courierimapuiddb").write_text(f"1 {validity} 1\n")
        (maildir / "courierpop3dsizelist").write_text(f"/2 0 {validity}\n")
        _hand_over(maildir)


_MAILUTILS = """\
foreground yes;
mode daemon;
pidfile "{root}/{program}.pid";
logging {{ syslog no; }}
auth {{ authorization virtdomain; authentication generic; }}
virtdomain {{ passwd-dir "{root}/users"; }}
mailbox {{ mailbox-type mbox; }}
mandatory-locking {{ enable no; }}
tls {{ ssl-certificate-file "{root}/server.pem"; ssl-key-file "{root}/server.key"; }}
tls-file-checks {{ key-file none; cert-file none; }}
server {host}:{port} {{ tls-mode connection; }}
"""


class Mailutils(OtherServer):
    """A rough one, on mbox, for single faults. No UIDPLUS or MOVE, and IDLE stays silent.

    It keeps flags in the header, so sizes change, and it loses uploads into the open folder.
    """

    name = "mailutils"
    has_pop3 = os.geteuid() == 0  # its pop3d joins the group `mail`
    protocols = ("imaps", "pop3s") if has_pop3 else ("imaps",)
    _domain = "@localhost"

    def _set_up(self) -> list[str | Path]:
        (self.root / "users").mkdir()
        commands = []
        for name, port in self.ports.items():
            program = {"imaps": "imap4d", "pop3s": "pop3d"}[name]
            config = self.root / f"{program}.conf"
            config.write_text(
                _MAILUTILS.format(root=self.root, host=HOST, program=program, port=port)
            )
            commands.append([f"{self._top}/usr/sbin/{program}", f"--config-file={config}"])
        return ["sh", "-c", " & ".join([*map(shlex.join, commands), "wait"])]

    def _add_user(self, name: str) -> None:
        (home := self.root / "home" / name).mkdir()
        (home / "INBOX").touch(0o600)
        _hand_over(home)
        hashed = subprocess.check_output(["openssl", "passwd", "-6", PASSWORD], text=True).strip()
        ids = f"{self._owner.pw_uid}:{self._owner.pw_gid}"
        with (self.root / "users/localhost").open("a") as users:
            users.write(f"{name}:{hashed}:{ids}::{home}:/bin/false\n")
