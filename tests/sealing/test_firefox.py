"""Both directions against an independent implementation of RFC 9292 and RFC 9458."""

import os

import pytest

from hushtally.shared.oblivious.binary_http import BinaryRequest, BinaryResponse
from hushtally.shared.oblivious.encapsulation import GatewayKey, seal_request
from hushtally.shared.sealing import KeyConfig
from support.firefox import firefox

SERVICES = """
const ohttp = Cc["@mozilla.org/network/oblivious-http;1"].getService(Ci.nsIObliviousHttp);
const bhttp = Cc["@mozilla.org/network/binary-http;1"].getService(Ci.nsIBinaryHttp);
const message = (kind, parts) => ({...parts, QueryInterface: ChromeUtils.generateQI([kind])});
"""
FIELDS = ((b"content-type", b"application/json"),)
# Each side of where a length takes another byte.
SIZES = (0, 63, 64, 16_383, 16_384)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    with firefox(tmp_path_factory.mktemp("profile")) as browser:
        yield lambda script, *arguments: browser.privileged(SERVICES + script, *arguments)


def test_firefox_is_a_client_of_our_gateway(run):
    key = GatewayKey(200, os.urandom(32))
    for content in map(os.urandom, SIZES):
        sealed = run(
            """const request = bhttp.encodeRequest(message("nsIBinaryHttpRequest", {
                method: "POST", scheme: "https", authority: "example.org", path: "/v1/reports",
                headerNames: ["content-type"], headerValues: ["application/json"],
                content: arguments[1]}));
            window.sent = ohttp.encapsulateRequest(arguments[0], request);
            return window.sent.encRequest;""",
            list(key.config.to_bytes()),
            list(content),
        )
        request, context = key.open_request(bytes(sealed))
        expected = BinaryRequest(b"POST", b"https", b"example.org", b"/v1/reports", FIELDS, content)
        assert BinaryRequest.from_bytes(request) == expected
        response = BinaryResponse(409, FIELDS, content).to_bytes() + bytes(20)
        assert run(
            """const got = bhttp.decodeResponse(window.sent.response.decapsulate(arguments[0]));
            return [got.status, got.headerNames, got.headerValues, got.content];""",
            list(context.seal(response)),
        ) == [409, ["content-type"], ["application/json"], list(content)]


def test_firefox_is_a_gateway_for_our_client(run):
    config = run("window.gateway = ohttp.server(); return window.gateway.encodedConfig;")
    key = KeyConfig.from_bytes(bytes(config))
    for content in map(os.urandom, SIZES):
        request = BinaryRequest(b"POST", b"https", b"", b"/v1/reports", FIELDS, content)
        sealed, context = seal_request(key, request.to_bytes() + bytes(20))
        *seen, answer = run(
            """const opened = window.gateway.decapsulate(arguments[0]);
            const got = bhttp.decodeRequest(opened.request);
            const response = bhttp.encodeResponse(message("nsIBinaryHttpResponse", {
                status: 410, headerNames: got.headerNames, headerValues: got.headerValues,
                content: got.content}));
            return [got.method, got.path, got.content, opened.encapsulate(response)];""",
            list(sealed),
        )
        assert seen == ["POST", "/v1/reports", list(content)]
        response = BinaryResponse.from_bytes(context.open(bytes(answer)))
        assert response == BinaryResponse(410, FIELDS, content)
