from tests.rig import dovecot  # noqa: F401
