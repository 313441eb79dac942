"""The RFCs' examples byte for byte, and the parsers under damaged and hostile input."""

import json
import os
import subprocess
import sys
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyhpke import KEMKey, KEMKeyPair

from hushtally.shared.oblivious import MessageError
from hushtally.shared.oblivious.binary_http import MAX_PARTS, BinaryRequest, BinaryResponse
from hushtally.shared.oblivious.encapsulation import SUITE, GatewayKey, seal_request
from hushtally.shared.sealing import KeyConfig
from support.reference import ROOT, reference


def vectors(name):
    listed = json.loads(reference(f"vectors/{name}.json").read_text())
    return {key: bytes.fromhex(text) for key, text in listed.items()}


def key_pair(private_bytes):
    private = SUITE.kem.deserialize_private_key(private_bytes)
    return KEMKeyPair(private, KEMKey.from_pyca_cryptography_key(private.raw.public_key()))


def test_rfc_9458():
    rfc = vectors("rfc9458")
    key = GatewayKey(1, rfc["gateway_secret_key"])
    assert KeyConfig.from_bytes(rfc["key_config"]) == key.config
    sealed, client = seal_request(key.config, rfc["request"], key_pair(rfc["ephemeral_secret_key"]))
    assert sealed == rfc["encapsulated_request"]
    request, gateway = key.open_request(sealed)
    assert request == rfc["request"]
    assert BinaryRequest.from_bytes(request) == BinaryRequest(
        b"GET", b"https", b"example.com", b"/"
    )
    with patch("os.urandom", return_value=rfc["salt"][-16:]):
        assert gateway.seal(rfc["response"]) == rfc["encapsulated_response"]
    assert BinaryResponse.from_bytes(client.open(rfc["encapsulated_response"])).status == 200


def test_rfc_9292():
    rfc = vectors("rfc9292")
    request = BinaryRequest.from_bytes(rfc["known_length_request"])
    assert (request.path, request.fields[1]) == (b"/hello.txt", (b"host", b"www.example.com"))
    assert request.to_bytes() == rfc["known_length_request"]
    assert BinaryRequest.from_bytes(rfc["indeterminate_length_request_padded"]) == request
    response = BinaryResponse.from_bytes(rfc["known_length_response_with_trailer"])
    assert response.trailers == ((b"trailer", b"text"),)
    assert response.to_bytes() == rfc["known_length_response_with_trailer"]
    final = BinaryResponse.from_bytes(rfc["indeterminate_length_response_with_1xx"])
    assert (final.status, len(final.fields), len(final.content)) == (200, 8, 51)


def test_rfc_9180():
    listed = json.loads(reference("vectors/rfc9180-base-x25519.json").read_text())[0]
    first = listed["encryptions"][0]
    public = SUITE.kem.deserialize_public_key(bytes.fromhex(listed["pkRm"]))
    encapsulated, context = SUITE.create_sender_context(
        public, bytes.fromhex(listed["info"]), eks=key_pair(bytes.fromhex(listed["skEm"]))
    )
    assert encapsulated.hex() == listed["enc"]
    assert context.seal(*map(bytes.fromhex, (first["pt"], first["aad"]))).hex() == first["ct"]


def test_each_request_has_its_own_key_and_no_damage_goes_unseen():
    key = GatewayKey(3, os.urandom(32))
    (sealed, client), (again, other) = (seal_request(key.config, b"request") for _ in range(2))
    assert sealed[7:39] != again[7:39]
    response = key.open_request(sealed)[1].seal(b"response")
    assert client.open(response) == b"response"
    for whole, read in ((sealed, key.open_request), (response, client.open)):
        for at in range(len(whole)):
            for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
                with pytest.raises(MessageError):
                    read(damaged)
    with pytest.raises(MessageError):
        other.open(response)
    with pytest.raises(MessageError):
        key.open_request(sealed[:7] + bytes(32) + sealed[39:])  # A point of low order.


fields = st.lists(st.tuples(st.sampled_from([b"a", b"x-y"]), st.just(b"v" * 70)), max_size=3)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(fields.map(tuple), st.binary(), fields.map(tuple), st.integers(0, 9))
def test_messages_survive_a_round_trip_with_padding(head, content, trailers, padding):
    for message in (
        BinaryRequest(b"POST", b"https", b"", b"/", head, content, trailers),
        BinaryResponse(204, head, content, trailers),
    ):
        assert type(message).from_bytes(message.to_bytes() + bytes(padding)) == message


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"\x04",
        b"\x01\x40\xc8",
        b"\x00\x00\x00\x00\x00",
        b"\x00\x01G\x00\x00\x00\x00\x00\x00\x01",
        b"\x00\x01G\x00\x00\x00\x02\x01a\x01b",
        b"\x00\x01G\x00\x00\x00\x04\x01:\x01b",
        b"\x00\x01G\x00\x00\x00\x04\x01a\x01\n",
        b"\x00\x01G\x00\x00\x00\x00" + b"\xff" * 8,
        b"\x02\x01G\x00\x00\x00\x00\x01a",
        b"\x02\x01G\x00\x00\x00\x00" + b"\x01a" * (MAX_PARTS + 1) + b"\x00",
    ],
    ids=lambda data: data[:14].hex(),
)
def test_an_invalid_request_is_refused(data):
    with pytest.raises(MessageError):
        BinaryRequest.from_bytes(data)


@pytest.mark.skipif(sys.platform != "linux", reason="sets Linux's limits on a process")
def test_fuzzed_input_is_parsed_or_refused_within_limits():
    script = ROOT / "tests/support/fuzz_messages.py"
    done = subprocess.run([sys.executable, "-P", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert all(count > 100 for count in json.loads(done.stdout).values())
