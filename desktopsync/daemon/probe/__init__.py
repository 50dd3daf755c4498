"""Tries what the product assumes of an account's provider. See `core/probing.py`."""

from contextlib import closing, nullcontext
from importlib.metadata import version

from desktopsync.core import registry
from desktopsync.core.errors import SyncError
from desktopsync.core.probing import ProbeReport
from desktopsync.daemon.accounts.manager import AccountManager
from desktopsync.daemon.accounts.restore import read_only
from desktopsync.daemon.live_config import LiveConfig
from desktopsync.daemon.probe.run import ServiceProbe
from desktopsync.engine.account import LiveAccount
from desktopsync.engine.engine import Engine


class Probing:
    def __init__(self, engine: Engine, config: LiveConfig) -> None:
        self._engine = engine
        self._manager = AccountManager(engine, config)

    def probe(self, name: str, write: bool = False) -> ProbeReport:
        live = self._manager.with_server(name)
        specs = [registry.service(service) for service in live.config.services]
        refused = _read_only(live) if write else []
        runs = []
        # No sync may see the probe's item while it lives, or the log would tell of its deletion.
        alone = write or any(spec.single_login for spec in specs)
        with self._engine.exclusive(live) if alone else nullcontext():
            for spec in specs:
                meter = self._manager.dependencies.meter(live.config, spec.name)
                connect = self._manager.dependencies.connect
                source = connect(live.name, live.config, live.secret, meter, spec.name)
                with closing(source):
                    runs.append(run := ServiceProbe(spec, source, meter))
                    run.run(write=write, read_only=spec.name in refused)
                meter.save()
        title = registry.provider(live.config.kind).title
        known = next((run.provider for run in runs if run.provider), "")
        return ProbeReport(
            version("desktopsync"),
            f"{title} ({known})" if known else title,
            write,
            rows=[row for run in runs for row in run.rows],
            left=[run.left for run in runs if run.left],
            read_only=[run.service for run in runs if run.read_only],
            stopped=[run.service for run in runs if run.stopped],
        )


def _read_only(live: LiveAccount) -> list[str]:
    if live.config.delegation:  # a domain's key is only ever used to read
        return list(live.config.services)
    try:
        return read_only(live, live.config.services)
    except SyncError:  # the first check says what is wrong with the login
        return []
