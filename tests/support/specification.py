"""The steps of docs/specification.md, for second clients that share no code with the product."""

import hashlib
import io

import mmh3


def stream(*parts):
    key = b"".join(len(part).to_bytes(4, "big") + part for part in parts)
    return io.BytesIO(hashlib.shake_256(key).digest(4096))


def number(source, length):
    return int.from_bytes(source.read(length), "big")


def below(bound, source):
    size = (bound - 1).bit_length()
    while (draw := number(source, (size + 7) // 8) % 2**size) >= bound:
        pass
    return draw


def coins(count, threshold, source):
    tossed = []
    for byte in source.read(count):
        word = byte << 24
        if word < threshold < word + 2**24:
            word += number(source, 3)
        tossed.append(word < threshold)
    return tossed[::-1]


def bloom(text, cohort, parameters):
    both = mmh3.hash128(text.encode(), 0x48555348, signed=False)
    for index in range(parameters["hashes"]):
        word = (both + (cohort * parameters["hashes"] + index) * (both >> 64 | 1)) % 2**64
        word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        word = (word ^ word >> 27) * 0x94D049BB133111EB % 2**64
        yield (word >> 32) * parameters["bits"] >> 32


def bit_vector(true, parameters, permanent, fresh):
    length = parameters["bits"]
    kept = coins(length, parameters["permanent_rise"], permanent)
    for position in sorted(set(true)):
        kept[position] = number(permanent, 4) >= parameters["permanent_drop"]
    rises = drops = coins(length, parameters["fresh_rise"], fresh)
    if parameters["fresh_drop"] != parameters["fresh_rise"]:
        drops = coins(length, parameters["fresh_drop"], fresh)
    return sum((not drops[i] if kept[i] else rises[i]) << i for i in range(length))


def direct(index, size, parameters, permanent, fresh):
    if parameters["permanent_keep"] == 2**32:
        permanent = fresh
    for keep, source in (("permanent_keep", permanent), ("fresh_keep", fresh)):
        if number(source, 4) >= parameters[keep]:
            index = below(size, source)
    return index
