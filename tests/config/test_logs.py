import logging

from desktopsync.config.logs import logging_to


def test_a_log_on_a_full_disk_prints_and_raises_nothing(profile, capsys):
    profile.create()
    (profile.log_dir / "engine.log").symlink_to("/dev/full")
    with logging_to(profile, "engine"):
        logging.getLogger("desktopsync").error("It failed: %s", KeyError("a subject"))
    assert capsys.readouterr().err == ""
