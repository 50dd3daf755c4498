"""Turning two-way sync on and off."""

from desktopsync.core.accounts import GoogleAccount, Pop3Account
from desktopsync.core.status import SignIn
from desktopsync.daemon.enrolment.google import GoogleEnrolment
from desktopsync.daemon.enrolment.register import Register
from desktopsync.ipc.two_way import TwoWay, one_way_only


class TwoWayChoice:
    def __init__(self, register: Register, google: GoogleEnrolment) -> None:
        self._register, self._google = register, google

    def set_two_way(self, name: str, wanted: TwoWay) -> SignIn | None:
        live = self._register.account(name)
        if isinstance(live.config, Pop3Account):
            raise one_way_only()
        wanted.check(live.name, live.config)
        if isinstance(live.config, GoogleAccount):
            return self._google.set_two_way(live.name, wanted)
        self._register.change(live, two_way=bool(wanted.services), **wanted.rules())
        return None
