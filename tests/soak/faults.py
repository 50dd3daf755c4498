"""Everything that is made to go wrong. Only what really struck is counted."""

import contextlib
import math
import os
import random
import threading
import time
from collections import Counter

from msgspec.structs import replace

from desktopsync.demo.google.errors import api_error
from desktopsync.demo.server import Reply, Wire
from tests.rig import httprelay


class Faults:
    def __init__(self, seed, daemon, disk, links):
        self.counts = Counter()
        self.network = self.harsh = False
        """Whether requests are spoilt, and whether there are kills and full disks too."""
        self._rng, self._daemon, self._links = random.Random(seed), daemon, links
        self._ballast, self._lock = disk / "ballast", threading.Lock()
        self._full_until = self._next_blow = 0.0
        self._cut_at = {}

    def spoil(self, simulator):
        """Stand between a simulator and its server."""
        answer = simulator.answer
        simulator.answer = lambda request: self._answer(answer, request)

    def switch(self, request, forward):
        """The same for a relay."""

        def answer(request):
            real = forward(request)
            return Reply(real.status, real.body, real.headers)

        reply = self._answer(answer, request)
        cut_at = len(reply.body) // 2 if reply.wire is Wire.CUT else None
        spoilt = httprelay.Reply(reply.status, reply.body, reply.headers, cut_at)
        return None if reply.wire is Wire.LOST else spoilt

    def tick(self):
        """Called several times a second."""
        if self._full_until and (time.monotonic() > self._full_until or not self.harsh):
            with self._lock:
                self._ballast.unlink()
                self._full_until = 0
        for link in self._links:
            if link.stats()["down"] >= self._cut_at.get(link, math.inf):
                del self._cut_at[link]
                self.counts["mail connections cut"] += 1
            elif self.network and link not in self._cut_at and self._rng.random() < 0.1:
                link.cut_after(size := self._rng.randrange(1, 20_000))
                self._cut_at[link] = link.stats()["down"] + size
        if self._is_blow_due(late_s=2):
            self._strike()

    def _answer(self, answer, request):
        writes = request.method not in ("GET", "PROPFIND", "REPORT")
        if writes and self._is_blow_due():
            reply = answer(request)
            self._strike()  # the worst moment: it is done, and the engine does not know
            return reply
        if not self.network or self._rng.random() > (0.3 if writes else 0.03):
            return answer(request)
        fault = self._rng.choice(["replies lost", "replies cut", "server errors", "throttlings"])
        self.counts[fault] += 1
        if fault == "throttlings":
            refusal = api_error(429, "rateLimitExceeded", "Too many requests")
            return replace(refusal, headers={**refusal.headers, "Retry-After": "1"})
        if fault == "server errors":
            if self._rng.random() < 0.5:
                answer(request)
            return self._rng.choice([api_error(500), api_error(503), Reply.html("Gateway", 502)])
        return replace(answer(request), wire=Wire.LOST if fault == "replies lost" else Wire.CUT)

    def _is_blow_due(self, late_s=0):
        with self._lock:
            if due := self.harsh and time.monotonic() > self._next_blow + late_s:
                self._next_blow = time.monotonic() + self._rng.uniform(2, 10)
            return due

    def _strike(self):
        if self._full_until or self._rng.random() < 0.65:
            self._daemon.kill()
            self.counts["kills"] += 1
            return
        with self._lock, self._ballast.open("wb", buffering=0) as file:
            with contextlib.suppress(OSError):
                while True:
                    file.write(bytes(1 << 20))
            assert os.statvfs(self._ballast).f_bavail < 256, "the disk did not fill"
            self._full_until = time.monotonic() + self._rng.uniform(1, 5)
            self.counts["full disks"] += 1
