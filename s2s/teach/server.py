"""Serves the page to this machine only, so that its numbers can be edited.

    GET  /TOKEN/        the page, at the latest points
    POST /TOKEN/point   {"point": 0, "numbers": {"x": ["1.5"]}, "rate": 0.1, "steps": 1, "trip": 7}

A POST answers with the new data of that point, or with a message, and then nothing has changed.
"""

from __future__ import annotations

import inspect
import json
import secrets
import threading
from dataclasses import replace
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import numpy as np

from s2s.driver.ahead.generate import Target
from s2s.errors import CompileError, UsageError
from s2s.teach import editing, notation
from s2s.teach.lesson import Lesson, prepare_lesson, working
from s2s.teach.page import as_json, page
from s2s.teach.page_data import page_data
from s2s.teach.recorder import MAX_NODES

HOST = "127.0.0.1"
MAX_REQUEST = 1_000_000  # bytes
HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
        "img-src data:; connect-src 'self'; frame-ancestors 'none'"
    ),
}


class Classroom:
    """The lessons that are being served, one for each point."""

    def __init__(self, target: Target, lessons: list[Lesson], walk: str, command: str) -> None:
        self.target, self.lessons, self.walk, self.command = target, lessons, walk, command
        self.lock = threading.Lock()
        with working():
            self.data = [self.described(lesson, []) for lesson in lessons]

    def described(self, lesson: Lesson, history: list[str]) -> dict[str, Any]:
        """`history` has the values that a descent has passed through."""
        fields = [
            {"name": name, "shape": np.shape(value), "entries": np.ravel(value).tolist()}
            for name, value in editing.editable(lesson.model.point, self.target.static).items()
        ]
        form = {"fields": fields, "descends": editing.can_descend(lesson), "history": history}
        return page_data(lesson, self.walk) | {"form": form}

    def page(self) -> str:
        with self.lock:
            return page(self.data, self.walk, self.command)

    def lesson_at(self, old: Lesson, point: editing.Point, trips: list[int]) -> Lesson:
        request = old.model.request
        bound = inspect.BoundArguments(request.signature, point)
        example = bound.args, bound.kwargs
        target = replace(self.target, wrt=tuple(request.wrt), static={}, example=example)
        return prepare_lesson(target, old.model.world, trips)

    def change(self, asked: Any) -> dict[str, Any]:
        """Carry out a request, and give the new data of its point."""
        k = asked.get("point", 0) if isinstance(asked, dict) else None
        if type(k) is not int or k not in range(len(self.lessons)):
            raise UsageError("the request names no point of this page")
        trips = [editing.whole(asked["trip"], "the trip", MAX_NODES)] if "trip" in asked else []
        with self.lock, working():
            lesson, numbers = self.lessons[k], asked.get("numbers", {})
            point = editing.edited(lesson.model.point, numbers, self.target.static)
            history = [] if numbers else self.data[k]["form"]["history"]
            if "rate" in asked:
                rate = editing.number(asked["rate"], "the rate")
                steps = editing.whole(asked.get("steps", 1), "steps", editing.MAX_STEPS)
                lesson = self.lesson_at(lesson, point, []) if numbers else lesson
                point, history = editing.descended(lesson, rate, steps), history or [_value(lesson)]
            lesson = self.lesson_at(lesson, point, trips)
            data = self.described(lesson, history + [_value(lesson)] * ("rate" in asked))
            self.lessons[k], self.data[k] = lesson, data
            return data


def _value(lesson: Lesson) -> str:
    return notation.summary(lesson.view.outputs[0].value)


class Server(ThreadingHTTPServer):
    """It listens on a free port of the loopback interface."""

    def __init__(self, classroom: Classroom) -> None:
        super().__init__((HOST, 0), _Handler)
        self.classroom, self.token = classroom, secrets.token_urlsafe(24)

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.server_address[1]}/{self.token}/"


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 30

    def do_GET(self) -> None:
        if self.is_allowed(""):
            self.answer(HTTPStatus.OK, "text/html", self.server.classroom.page())

    def do_POST(self) -> None:
        if not self.is_allowed("point"):
            return
        try:
            status, data = HTTPStatus.OK, self.server.classroom.change(self.request_data())
        except (UsageError, CompileError) as error:
            status, data = HTTPStatus.BAD_REQUEST, {"message": str(error)}
        self.answer(status, "application/json", as_json(data))

    def is_allowed(self, resource: str) -> bool:
        """The Host header keeps out a web site whose own name has been pointed at this machine."""
        port = self.server.server_address[1]
        local = self.headers.get("Host") in (f"{HOST}:{port}", f"localhost:{port}")
        path, expected = self.path.partition("?")[0], f"/{self.server.token}/{resource}"
        if local and secrets.compare_digest(path.encode(), expected.encode()):
            return True
        self.answer(HTTPStatus.FORBIDDEN, "text/plain", "Open the address that s2s printed.\n")
        return False

    def request_data(self) -> Any:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal() or len(length) > 9 or int(length) > MAX_REQUEST:
            raise UsageError(f"a request needs a length, of at most {MAX_REQUEST:,} bytes")
        try:
            return json.loads(self.rfile.read(int(length)))
        except (ValueError, RecursionError):
            raise UsageError("the request is not JSON") from None

    def answer(self, status: HTTPStatus, kind: str, text: str) -> None:
        body = text.encode()
        self.send_response(status)
        described = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body))}
        for name, value in (HEADERS | described).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing, since each request holds the token."""
