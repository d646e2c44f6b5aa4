"""An HLS server and a webhook's receiver on loopback, which misbehave as told."""

import json
import time
from collections import Counter
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler

from support import playlist, web


class Node:
    """It lists `count` segments, or the last `window` of those. `answer` may give another status and body for a path."""

    def __init__(self, segments, count=None, window=None):
        self.segments, self.count, self.window = segments, count or len(segments), window
        self.has_ended = False
        self.requests = Counter()
        self.posts = []
        self.answer = lambda path, request: None

    def listing(self, behind=0):
        count = self.count - behind
        first = max(0, count - (self.window or count))
        has_ended = self.has_ended and not behind
        return playlist(self.segments[first:count], first, has_ended, f"?signed={time.time()}").encode()

    def respond(self, path, request):
        name = path.rpartition("/")[2]
        self.requests[name] += 1
        if answer := self.answer(path, request):
            return answer
        if request.command == "POST":
            self.posts.append(json.loads(request.body))
            return 204, b""
        if name == "live.m3u8":
            return 200, self.listing()
        return next(((200, content) for own, _, content in self.segments if own == name), (404, b""))

    def posted(self, *kinds):
        return [post for post in self.posts if post["type"] in kinds]

    @contextmanager
    def serving(self):
        node = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                status, body, *headers = node.respond(self.path.partition("?")[0], self)
                with suppress(ConnectionError):
                    self.send_response(status)
                    for name, value in ({"Content-Length": len(body)} | dict(headers)).items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(body)

            def do_POST(self):
                self.do_GET()

            def log_message(self, *_):
                pass

        with web(Handler) as url:
            yield url
