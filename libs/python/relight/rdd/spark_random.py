"""The random numbers that Spark draws, so that the same seed gives the same records."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import random

_WORD = 2**32 - 1
_LONG = 2**64 - 1


def generator_for(seed: int, partition: int) -> random.Random:
    import random

    generator = random.Random(seed ^ partition)
    for _ in range(10):  # The first draws of neighbouring seeds are correlated.
        generator.randint(0, 1)
    return generator


def state_for(seed: int, partition: int) -> tuple[int, ...]:
    """That generator, for the extension's samplers."""
    state: tuple[int, ...] = generator_for(seed, partition).getstate()[1]
    return state


def _rotate(word: int, bits: int) -> int:
    return (word << bits | word >> (32 - bits)) & _WORD


def _murmur3(data: bytes, state: int) -> int:
    """32-bit MurmurHash3, for data whose length is a multiple of four."""
    for at in range(0, len(data), 4):
        word = int.from_bytes(data[at : at + 4], "little")
        state ^= _rotate(word * 0xCC9E2D51 & _WORD, 15) * 0x1B873593 & _WORD
        state = (_rotate(state, 13) * 5 + 0xE6546B64) & _WORD
    state ^= len(data)
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        state = (state ^ state >> shift) * factor & _WORD
    return state ^ state >> 16


def first_choice(seed: int, bound: int) -> int:
    """The first number below `bound` from the JVM side's xorshift generator."""
    data = seed.to_bytes(8, "big")
    low = _murmur3(data, 0x3C074A61)
    state = _murmur3(data, low) << 32 | low
    state ^= state << 21 & _LONG
    state ^= state >> 35
    state ^= state << 4 & _LONG
    draw = state & _WORD >> 1
    return draw * bound >> 31 if bound.bit_count() == 1 else draw % bound
