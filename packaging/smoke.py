"""Try a built program on the sample accounts, with no Python on its PATH: smoke.py PROGRAM"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

program = Path(sys.argv[1]).resolve()
with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
    env = os.environ | {"DESKTOPSYNC_HOME": home, "PATH": home, "QT_QPA_PLATFORM": "offscreen"}
    subprocess.run([program, "demo", "--headless", "--folder", home], env=env, check=True)
    assert list(Path(home).glob("*/Mail/Inbox/*/*")), "the demo copied no mail"
    subprocess.run([program, "doctor"], env=env, check=True)
    with subprocess.Popen([program], env=env) as app:
        try:
            deadline = time.monotonic() + 60
            while not Path(home, "engine.json").exists():
                assert app.poll() is None, "the app ended"
                assert time.monotonic() < deadline, "the app started no engine"
                time.sleep(0.1)
            subprocess.run([program, "status"], env=env, check=True)
            assert app.poll() is None, "the app ended"
        finally:
            app.terminate()
