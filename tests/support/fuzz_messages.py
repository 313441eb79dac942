"""Feeds mutated messages to the parsers, under the system's caps on CPU time and memory.

python -P tests/support/fuzz_messages.py [ROUNDS [SEED]]
"""

import json
import random
import resource
import sys
from collections import Counter

from hushtally.shared.oblivious import MessageError
from hushtally.shared.oblivious.binary_http import BinaryRequest, BinaryResponse
from hushtally.shared.sealing import KeyConfig

MEMORY_BYTES = 200 << 20
FIELDS = ((b"content-type", b"application/json"), (b"a", b""))
PARSERS = {
    "request": (BinaryRequest.from_bytes, MessageError),
    "response": (BinaryResponse.from_bytes, MessageError),
    "key": (KeyConfig.from_bytes, ValueError),
}
SEEDS = [
    BinaryRequest(b"POST", b"https", b"", b"/v1/reports", FIELDS, b"x" * 70, FIELDS).to_bytes(),
    BinaryResponse(204, FIELDS, b"{}").to_bytes() + bytes(4),
    b"\x02\x03GET\x00\x00\x01/\x01a\x01b\x00\x02hi\x01!\x00\x00",
    b"\x03\x40\x66\x01a\x01b\x00\x40\xc8\x00\x02hi\x00\x00",
    KeyConfig(1, bytes(32)).to_bytes(),
]


def mutated(data, generator):
    data = bytearray(data)
    for _ in range(generator.randint(1, 3)):
        at, size = generator.randrange(len(data) + 1), generator.choice([0, 1, 1, 2, 8])
        repeats = generator.choice([1] * 200 + [100_000])
        new = [b"", b"\xff" * size, bytes(size), generator.randbytes(size), data[at : at + 3]]
        data[at : at + size] = generator.choice(new) * repeats
    return bytes(data)


def main(rounds=20_000, seed=0):
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (10 + rounds // 2000,) * 2)
    generator, outcomes = random.Random(seed), Counter()
    for _ in range(rounds):
        data = mutated(generator.choice(SEEDS), generator)
        for name, (parse, refusal) in PARSERS.items():
            try:
                message = parse(data)
            except refusal:
                outcomes[f"{name} refused"] += 1
            else:
                assert parse(message.to_bytes()) == message, data.hex()
                outcomes[f"{name} parsed"] += 1
    assert len(outcomes) == 2 * len(PARSERS)
    print(json.dumps(outcomes))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
