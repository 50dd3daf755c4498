"""Sends spans through the OpenTelemetry SDK, from a thread that nothing waits for."""

import logging
import threading
from collections.abc import Sequence

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExportResult

from desktopsync.core.errors import BadInput
from desktopsync.core.messages import msg
from desktopsync.core.tracing import Attributes

log = logging.getLogger(__name__)

_FLUSH_WITHIN_S = 1
_SUSPECTS = {
    "opentelemetry.util.re": "OTEL_EXPORTER_OTLP_HEADERS or OTEL_EXPORTER_OTLP_TRACES_HEADERS",
    "opentelemetry.sdk.trace.sampling": "OTEL_TRACES_SAMPLER or OTEL_TRACES_SAMPLER_ARG",
    "opentelemetry.sdk.resources": "OTEL_RESOURCE_ATTRIBUTES",
}


class Otlp:
    def __init__(self) -> None:
        # The SDK's own messages can quote a header, and so a token.
        sdk_log, complaints = logging.getLogger("opentelemetry"), _Complaints(logging.WARNING)
        sdk_log.handlers, sdk_log.propagate = [complaints], False
        try:
            self._provider = TracerProvider(resource=_resource(), shutdown_on_exit=False)
            self._provider.add_span_processor(BatchSpanProcessor(_Exporter()))
        except ValueError:
            raise _unreadable("") from None
        if complaints.source:
            self.close()
            raise _unreadable(complaints.source)
        self._tracer = self._provider.get_tracer("desktopsync")

    def start(
        self,
        name: str,
        parent: trace.Span | None,
        follows: trace.Span | None,
        at_ns: int | None,
        client: bool,
    ) -> trace.Span:
        return self._tracer.start_span(
            name,
            trace.set_span_in_context(parent or trace.INVALID_SPAN, Context()),
            trace.SpanKind.CLIENT if client else trace.SpanKind.INTERNAL,
            links=[trace.Link(follows.get_span_context())] if follows else None,
            start_time=at_ns,
        )

    def end(
        self, handle: trace.Span, attributes: Attributes, error: str, at_ns: int | None
    ) -> None:
        handle.set_attributes(attributes)
        if error:
            handle.set_attribute("error.type", error)
            handle.set_status(trace.StatusCode.ERROR)
        handle.end(at_ns)

    def close(self) -> None:
        """The SDK would wait half a minute for a collector that is down."""
        flush = threading.Thread(target=self._provider.shutdown, name="last spans", daemon=True)
        flush.start()
        flush.join(_FLUSH_WITHIN_S)
        if flush.is_alive():
            log.warning("The trace collector did not take the last spans in time.")


class _Exporter(OTLPSpanExporter):
    _failing = False

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        result = super().export(spans)
        was_failing, self._failing = self._failing, result is not SpanExportResult.SUCCESS
        if self._failing and not was_failing:
            log.warning(
                "The trace collector is down or refuses spans, so they are dropped. Syncing goes "
                "on. Check the collector, and the OTLP endpoint and headers."
            )
        elif was_failing and not self._failing:
            log.info("The trace collector takes spans again.")
        return result


class _Complaints(logging.Handler):
    source = ""

    def emit(self, record: logging.LogRecord) -> None:
        self.source = record.name


def _resource() -> Resource:
    found = Resource.create()
    if not str(found.attributes["service.name"]).startswith("unknown_service"):
        return found
    return found.merge(Resource({"service.name": "desktopsync"}))


def _unreadable(source: str) -> BadInput:
    return BadInput(
        msg(
            "OpenTelemetry cannot use the value of {source}.",
            source=_SUSPECTS.get(source, msg("an OTEL_ variable")),
        ),
        remedy=msg("Correct it or unset it; docs/servers.md has the forms."),
    )
