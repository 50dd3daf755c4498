"""Runs first in the bundle, to fit it into the system that it finds itself on."""

import os
import sys

# Browsers and password commands get the system's libraries. The bundle's own loader has read
# LD_LIBRARY_PATH by now, and does not look again.
if sys.platform == "linux":
    os.environ.pop("LD_LIBRARY_PATH", None)
    if original := os.environ.pop("LD_LIBRARY_PATH_ORIG", None):
        os.environ["LD_LIBRARY_PATH"] = original

# An engine that the tray app starts must set itself up afresh, not take over the app's set-up.
os.environ["PYINSTALLER_RESET_ENVIRONMENT"] = "1"

# The bundled OpenSSL looks for certificates where the machine that built it kept them.
if sys.platform != "win32" and "SSL_CERT_FILE" not in os.environ:
    for _file in ("/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"):  # Fedora, macOS
        if os.path.exists(_file):
            os.environ["SSL_CERT_FILE"] = _file
            break
