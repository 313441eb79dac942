"""Uploads in bundles, and telling the collector's answers from those of anything in between."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from hushtally.client.delivery import HEADERS, Delivery, Verdict
from hushtally.client.http_connection import Answer
from hushtally.client.http_transport import Post, exchange
from hushtally.client.outbox import Upload
from hushtally.shared.upload import (
    ACCEPTED,
    BUNDLE_ANSWERED,
    BUNDLE_HEADER,
    ERRORS,
    ID_HEADER,
    MALFORMED,
    REFUSED,
    RETIRED,
    TOO_LARGE,
    UNKNOWN_VERSION,
    bundle_body,
)

# About 150 usual reports. Several such bundles on several connections leave sooner than one large.
_BUNDLE_BYTES = 32 << 10
_SLOW_BUNDLE_BYTES = 4 << 10
_ABOUT_THE_FIRST = (ACCEPTED, UNKNOWN_VERSION, RETIRED, REFUSED)
"""From a collector without bundles, which reads only a bundle's first upload."""


class BundleSender:
    def __init__(self, url: str, delivery: Delivery) -> None:
        self._url = url
        self._delivery = delivery
        self._memory = delivery.memory

    def send(self) -> None:
        uploads = self._delivery.uploads
        if self._memory.get("no_bundles"):
            posts = self._singly(uploads)
        else:
            limit = _SLOW_BUNDLE_BYTES if self._memory.get("slow") else _BUNDLE_BYTES
            posts = self._bundled(uploads, min(limit, self._memory.get("bundle_bytes", limit)))
        exchange(self._url, posts, self._delivery)

    def _singly(self, uploads: Sequence[Upload]) -> list[Post]:
        return [self._post([upload], upload.id) for upload in uploads]

    def _bundled(self, uploads: Sequence[Upload], limit: int) -> list[Post]:
        return [self._post(bundle, bundle[0].route) for bundle in _split(uploads, limit)]

    def _post(self, uploads: Sequence[Upload], route: str) -> Post:
        body = bundle_body([upload.body for upload in uploads])
        return Post({**HEADERS, ID_HEADER: route}, body, partial(self._on_answer, uploads))

    def _on_answer(self, uploads: Sequence[Upload], answer: Answer) -> list[Post] | None:
        delivery, status, content = self._delivery, answer.status, answer.json_object()
        first, *others = uploads
        if status == ACCEPTED and BUNDLE_HEADER in answer.headers:
            self._memory["bundles_at"] = self._url
        elif status == ACCEPTED and self._memory.get("bundles_at") == self._url:
            return [Post(HEADERS, b"{}", partial(self._on_probe_answer, uploads, answer))]
        if status == BUNDLE_ANSWERED and (answers := _answers_to(uploads, content)):
            self._memory["bundles_at"] = self._url
            for upload, each in zip(uploads, answers, strict=True):
                delivery.answered(upload, each["status"], each.get("retry_after"))
            return []
        if status == TOO_LARGE and others:
            limit = sum(len(upload.body) for upload in uploads) // 2
            self._memory["bundle_bytes"] = min(limit, self._memory.get("bundle_bytes", limit))
            return self._bundled(uploads, limit)
        if status != ACCEPTED and ERRORS.get(str(content.get("error"))) != status:
            verdict = delivery.intercepted(first, status, answer.retry_after)
            return None if verdict is Verdict.BACK_OFF else []
        if status == MALFORMED and others:
            return self._singly(uploads)  # It does not say which one is at fault.
        if others and status in _ABOUT_THE_FIRST:
            self._memory["no_bundles"] = True
        elif BUNDLE_HEADER in answer.headers:
            self._memory.pop("no_bundles", None)
        verdict = delivery.answered(first, status, answer.retry_after)
        return None if verdict is Verdict.BACK_OFF else self._singly(others)

    def _on_probe_answer(
        self, uploads: Sequence[Upload], doubted: Answer, answer: Answer
    ) -> list[Post] | None:
        """After a 204 without the bundle header, from an endpoint that took bundles before.

        A collector that was rolled back refuses an empty upload. What takes it is no collector.
        """
        if answer.status == ACCEPTED:
            self._delivery.intercepted(uploads[0], answer.status, answer.retry_after)
            return None
        self._memory.pop("bundles_at", None)
        return self._on_answer(uploads, doubted)


def _split(uploads: Sequence[Upload], limit: int) -> Iterator[list[Upload]]:
    by_route: dict[str, list[Upload]] = {}
    for upload in uploads:
        by_route.setdefault(upload.route, []).append(upload)
    for group in by_route.values():
        bundle: list[Upload] = []
        size = 0
        for upload in group:
            if bundle and size + len(upload.body) > limit:
                yield bundle
                bundle, size = [], 0
            bundle.append(upload)
            size += len(upload.body)
        yield bundle


def _answers_to(uploads: Sequence[Upload], content: dict[str, Any]) -> list[dict[str, Any]] | None:
    answers = content.get("answers")
    if content.get("id") != uploads[0].id or not isinstance(answers, list):
        return None
    are_whole = all(isinstance(each, dict) and type(each.get("status")) is int for each in answers)
    return answers if are_whole and len(answers) == len(uploads) else None
