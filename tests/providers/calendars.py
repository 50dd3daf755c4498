"""A domain whose mail, calendars and contacts are all on the test Cyrus."""

from pathlib import Path

from tests.providers.internet import settings_xml


def publish(internet, dav):
    """Returns the user's address there."""
    mail = "imap", "localhost", dav.server.imaps, "SSL", "%EMAILLOCALPART%"
    internet.pages["https://autoconfig.shop.test/mail/config-v1.1.xml"] = settings_xml(mail)
    for service in "caldavs", "carddavs":
        internet.records[f"_{service}._tcp.shop.test", "SRV"] = [f"0 1 {dav.relay.port} localhost."]
    return f"{dav.name}@shop.test"


def both_authorities(dav, folder):
    file = folder / "authorities.pem"
    file.write_text("".join(Path(each.ca_file).read_text() for each in (dav, dav.server)))
    return file
