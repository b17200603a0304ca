"""What the teaching tests share."""

import contextlib
import re
import threading

import s2s
from s2s.driver.ahead.generate import Target
from s2s.environment.observe import World
from s2s.teach.lesson import prepare_lesson, working
from s2s.teach.server import Classroom, Server

DESKTOP, PHONE = {"width": 1280, "height": 720}, {"width": 390, "height": 720}


def lesson_of(f, *args, wrt=None):
    with working():
        return prepare_lesson(Target(f, wrt, example=(args, {})), World())


def explained(f, *args, **options):
    """The text, with each run of spaces made one."""
    return re.sub(" +", " ", str(s2s.explain(f, *args, **options)))


@contextlib.contextmanager
def served(f, *args, wrt=None):
    classroom = Classroom(Target(f), [lesson_of(f, *args, wrt=wrt)], "push", "s2s explain --serve")
    with Server(classroom) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.02])
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()


def lit(page, panel):
    return [text.strip() for text in page.locator(f"{panel} .lit").all_text_contents()]
