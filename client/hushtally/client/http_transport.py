"""Many requests in about one round trip: pipelined, on several connections at once."""

import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from hushtally.client.delivery import Delivery
from hushtally.client.http_connection import Answer, Connection, Endpoint
from hushtally.client.timing import start_thread

_CONNECTIONS = 6
# A server commits one connection's requests one by one, so many small ones are spread wider.
_MAX_CONNECTIONS = 16
# Answers are read only once the requests are written, so a slow link must be given few at a time.
_WINDOW_BYTES = 96 << 10
_SLOW_WINDOW_BYTES = 24 << 10
_WINDOW_REQUESTS = 128
_REPORTS_OF_A_FAST_LINK = 24


class Post(NamedTuple):
    """One request. It must be safe to send twice."""

    headers: Mapping[str, str]
    body: bytes
    on_answer: Callable[[Answer], "Sequence[Post] | None"]
    """Gives the requests that must follow, or None to stop."""


def exchange(url: str, posts: Sequence[Post], delivery: Delivery) -> None:
    """Send the posts, and those that their answers call for.

    If none is answered in time, later flushes treat the link as slow, until one gets enough out.
    """
    endpoint, is_slow = Endpoint(url), bool(delivery.memory.get("slow"))
    wanted = max(_CONNECTIONS, min(_MAX_CONNECTIONS, len(posts) // _CONNECTIONS))
    count = 1 if is_slow else min(len(posts), wanted)
    first, *others = [
        _Pipeline(endpoint, posts[start::count], delivery, is_slow) for start in range(count)
    ]
    threads = []
    for pipeline in others:
        if thread := start_thread(pipeline.run):
            threads.append(thread)
        else:
            first.unsent += pipeline.unsent
    first.run()
    for thread in threads:
        thread.join(delivery.seconds_left())
    if first.is_finished or len(delivery.outcomes) >= _REPORTS_OF_A_FAST_LINK:
        delivery.memory.pop("slow", None)


class _Pipeline:
    def __init__(
        self, endpoint: Endpoint, posts: Sequence[Post], delivery: Delivery, is_slow: bool
    ) -> None:
        self.unsent = deque(posts)
        self.is_finished = False
        self._endpoint = endpoint
        self._delivery = delivery
        self._is_slow = is_slow
        self._window = _SLOW_WINDOW_BYTES if is_slow else _WINDOW_BYTES
        self._unanswered: deque[Post] = deque()

    def run(self) -> None:
        _ignore_broken_pipes()
        try:
            while self.unsent and self._delivery.may_continue():
                with Connection(self._endpoint, self._deadline()) as connection:
                    if not self._use(connection):
                        return
                self.unsent, self._unanswered = self._unanswered + self.unsent, deque()
            self.is_finished = not self.unsent
        except Exception as error:
            self._delivery.failed(error)

    def _use(self, connection: Connection) -> bool:
        """Until all is answered or the other side closes. False if an answer said to stop."""
        delivery, answered = self._delivery, 0
        while self._unanswered or (self.unsent and delivery.may_continue()):
            if not delivery.outcomes:
                # Set beforehand, since the flush may return at its deadline while this waits.
                delivery.memory["slow"] = True
            try:
                if not self._unanswered:
                    self._write(connection)
                answer = connection.receive()
            except Exception as error:
                if not answered or isinstance(error, TimeoutError):
                    raise
                break
            answered += 1
            connection.deadline = self._deadline()
            following = self._unanswered.popleft().on_answer(answer)
            delivery.memory["slow"] = self._is_slow
            if following is None:
                return False
            self.unsent += following
            if not connection.is_reusable:
                break
        if answered == 1 and self._unanswered:
            self._window = 0  # This server takes one request for each connection.
        return True

    def _write(self, connection: Connection) -> None:
        posts, size = self._unanswered, 0
        while self.unsent and size <= self._window and len(posts) < _WINDOW_REQUESTS:
            posts.append(self.unsent.popleft())
            size += len(posts[-1].body)
        connection.send([(post.headers, post.body) for post in posts])

    def _deadline(self) -> float:
        return time.monotonic() + self._delivery.request_timeout()


def _ignore_broken_pipes() -> None:
    """Command-line tools often let SIGPIPE end the process. The mask ends with the thread."""
    if sys.platform != "win32" and threading.current_thread().name == "hushtally":
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGPIPE])
