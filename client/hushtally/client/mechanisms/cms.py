"""On the device, a row of the sketch is a bit vector like any other."""

from hushtally.client.mechanisms.common.bit_vector import BitVectorRandomizer

IMPLEMENTATION = BitVectorRandomizer
