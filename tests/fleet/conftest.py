from contextlib import closing

import pytest

from desktopsync.fleet.database import Database
from tests.fleet.rig import Fleet
from tests.rig import dovecot  # noqa: F401
from tests.rig.postgres import running_postgres


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture
def database(postgres):
    with closing(Database(postgres.new_database())) as database:
        yield database


@pytest.fixture
def fleet(google, profile, postgres):
    google.limits.units_per_minute = 10**9
    services = {"gmail": {"user_units_per_minute": 10**9}}
    settings = {"services": services, "fleet": {"lease_s": 3}, "retry": {"first_delay_s": 0.5}}
    settings["sync"] = {"interval_s": 10**8}  # no sync comes unasked but the first
    with Fleet(google, profile, postgres.new_database(), **settings) as fleet:
        yield fleet
        assert fleet.bugs() == []
