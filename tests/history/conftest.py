from tests.restore.conftest import computer, google  # noqa: F401
from tests.rig import dovecot  # noqa: F401
