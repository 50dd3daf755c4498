"""Everything config.yaml can say, with its default. resources/config.yaml explains each."""

from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta, defstruct, field

from desktopsync.core import registry
from desktopsync.core.accounts import Account, Domain
from desktopsync.core.limits import Limits
from desktopsync.core.section import (
    Concurrency,
    Count,
    Factor,
    Margin,
    Port,
    Seconds,
    Section,
    Share,
    Text,
)

HookForm = Literal["json", "slack", "wecom"]

if TYPE_CHECKING:
    AnyAccount = Account

    class Services(Section, frozen=True):
        def __getattr__(self, name: str) -> Limits: ...

else:
    AnyAccount = reduce(or_, (provider.account for provider in registry.providers().values()))
    """What an account is decoded as."""
    Services = defstruct(
        "Services",
        [(name, kind, field(default_factory=kind)) for name, kind in registry.limits().items()],
        bases=(Section,),
        frozen=True,
        kw_only=True,
        module=__name__,
    )


class Sync(Section, frozen=True, kw_only=True):
    auto: bool = True
    interval_s: Annotated[float, Meta(ge=1, le=10**8)] = 300
    full_interval_s: Seconds = 7 * 86_400
    verify_interval_s: Seconds | None = 30 * 86_400
    """None: never by itself."""
    max_parallel: Concurrency = 4
    batch_size: Count = 100
    checkpoint_s: Seconds = 1
    slice_s: Seconds = 2
    poll_s: Seconds = 15
    max_watched: Annotated[int, Meta(ge=0, le=10_000)] = 50
    ageing_s: Seconds = 300
    history_size: Count = 1000
    settle_s: Seconds = 1
    brake_items: Count = 50
    brake_s: Seconds = 600


class Retry(Section, frozen=True, kw_only=True):
    request_tries: Count = 5
    first_delay_s: Seconds = 5
    max_delay_s: Seconds = 60
    jitter: Margin = 0.1
    task_tries: Count = 3
    task_delay_s: Seconds = 30
    problem_delay_s: Seconds = 86_400
    login_delay_s: Seconds = 3600
    upload_wait_s: Seconds = 60


class Pacing(Section, frozen=True, kw_only=True):
    start_per_minute: Share = 0.7
    start_per_second: Share = 0.95
    head_start: Margin = 0.5
    reserve: Margin = 0.1
    climb: Factor = 2
    settle: Share = 0.97
    probe_after_s: Seconds = 2 * 3600
    slow_pace: Share = 0.6
    slow_first_byte_s: Seconds = 0.8
    slow_factor: Factor = 2
    slow_for_s: Seconds = 30
    failing_share: Share = 0.15
    failing_for_s: Seconds = 60
    down_pace: Share = 0.05


class Webhook(Section, frozen=True, kw_only=True):
    port: Port | None = None
    """None: nothing listens."""
    bind: Text = "127.0.0.1"
    allow: tuple[Text, ...] = ()
    """The senders' addresses or networks. Empty: any."""
    max_body_bytes: Count = 10_000_000
    public_url: str | None = None


class Secrets(Section, frozen=True, kw_only=True):
    store: Literal["system", "file", "command"] = "system"
    passphrase_command: Text | None = None
    passphrase_file: Text | None = None
    """None, and no command either: the credential that systemd hands over."""
    get_command: Text | None = None
    set_command: Text | None = None
    delete_command: Text | None = None


class Metrics(Section, frozen=True, kw_only=True):
    port: Port | None = None
    """None: nothing listens."""
    bind: Text = "127.0.0.1"
    max_accounts: Annotated[int, Meta(ge=0, le=10**6)] = 200
    """With more, there are no series for single accounts."""


class Alerts(Section, frozen=True, kw_only=True):
    budget_share: Share = 0.85
    lag_s: Seconds = 2 * 3600
    failures: Count = 3
    webhook: HookForm | None = None
    webhook_command: str | None = None
    """Prints the webhook's address. None: the vault has it."""


class Fleet(Section, frozen=True, kw_only=True):
    turn_s: Annotated[float, Meta(ge=1, le=3600)] = 60
    lease_s: Annotated[float, Meta(ge=2, le=3600)] = 12


class App(Section, frozen=True, kw_only=True):
    language: Literal["system", "en", "zh_CN"] = "system"
    theme: Literal["system", "light", "dark"] = "system"
    notifications: bool = True
    stale_after_s: Seconds = 86_400


class Network(Section, frozen=True, kw_only=True):
    # Servers disconnect a client that reads much slower.
    bytes_per_second: Annotated[int, Meta(ge=10_000, le=10**15)] | None = None
    hold_when_metered: bool = True


class LookUp(Section, frozen=True, kw_only=True):
    online: bool = True
    database: Text = "https://autoconfig.thunderbird.net/v1.1/"
    dns_server: Text = "system"
    dns_port: Port = 53
    timeout_s: Annotated[float, Meta(gt=0, le=600)] = 5


class Settings(Section, frozen=True, kw_only=True):
    sync: Sync = Sync()
    app: App = App()
    network: Network = Network()
    retry: Retry = Retry()
    pacing: Pacing = Pacing()
    services: Services = field(default_factory=Services)
    look_up: LookUp = LookUp()
    webhook: Webhook = Webhook()
    metrics: Metrics = Metrics()
    alerts: Alerts = Alerts()
    fleet: Fleet = Fleet()
    secrets: Secrets = Secrets()
    domains: dict[str, Domain] = field(default_factory=dict)
    accounts: dict[str, AnyAccount] = field(default_factory=dict)

    def domain_called(self, name: str) -> str | None:
        """Its name as it is saved. Letter case does not count."""
        return next((n for n in self.domains if n.casefold() == name.strip().casefold()), None)
