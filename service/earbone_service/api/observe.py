"""A request id, a log line and Prometheus metrics for each request. None of them holds audio or file names."""

import json
import logging
import re
import secrets
import time
from datetime import UTC, datetime

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_POLLED = ("/health", "/ready", "/metrics")

logger = logging.getLogger("earbone")


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter("earbone_requests", "Requests answered.", ["route", "status"], registry=registry)
        self.latency = Histogram("earbone_request_seconds", "Time to answer.", ["route"], registry=registry)
        self.audio = Counter("earbone_audio_seconds", "Audio analysed.", ["task", "version"], registry=registry)
        self.admitted = Gauge("earbone_requests_admitted", "Uploading, waiting or scoring.", registry=registry)
        self.streams = Gauge("earbone_streams", "Open WebSocket streams.", registry=registry)


class Observe:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        offered = Headers(scope=scope).get("x-request-id", "")
        request_id = offered if re.fullmatch(r"[\w.-]{1,64}", offered, re.ASCII) else secrets.token_hex(8)
        state = scope.setdefault("state", {})
        state["request_id"], status, started = request_id, 500, time.perf_counter()

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message)["X-Request-ID"] = request_id
            await send(message)

        try:
            return await self._app(scope, receive, send_with_id)
        finally:
            seconds, route = time.perf_counter() - started, getattr(scope.get("route"), "path", "other")
            self._metrics.requests.labels(route, status).inc()
            self._metrics.latency.labels(route).observe(seconds)
            if route not in _POLLED or status != 200:
                fields = {"request_id": request_id, "method": scope["method"], "path": scope["path"]}
                fields |= {"status": status, "seconds": round(seconds, 4), "code": state.get("error_code")}
                logger.info("request", extra={"fields": fields})
