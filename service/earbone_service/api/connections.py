"""Closes a connection that never finishes a request's header. Uvicorn would keep it for ever."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


def impatient_protocol(patience_s: float) -> type[HttpToolsProtocol]:
    class Impatient(HttpToolsProtocol):
        _deadline: asyncio.TimerHandle | None = None

        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            self._await_header()

        def on_headers_complete(self) -> None:
            self._stop_waiting()
            super().on_headers_complete()

        def on_response_complete(self) -> None:
            if not self.pipeline:
                self._await_header()
            super().on_response_complete()

        def connection_lost(self, exc: Exception | None) -> None:
            self._stop_waiting()
            super().connection_lost(exc)

        def _await_header(self) -> None:
            self._stop_waiting()
            self._deadline = self.loop.call_later(patience_s, self.transport.close)

        def _stop_waiting(self) -> None:
            if self._deadline:
                self._deadline.cancel()

    return Impatient
