"""Seeded damage to valid input. FUZZ_SCALE multiplies the rounds, and FUZZ_SEED picks others."""

import os
import random

SCALE = float(os.environ.get("FUZZ_SCALE", "1"))


def chance():
    return random.Random(os.environ.get("FUZZ_SEED", "1"))


def mutants(samples, tokens, rounds):
    """Samples, text or bytes, with parts cut, repeated, swapped between them, or replaced by tokens."""
    choose = chance()
    for _ in range(int(rounds * SCALE)):
        data = choose.choice(samples)
        for _ in range(choose.randint(1, 5)):
            start = choose.randint(0, len(data))
            end = start + choose.choice([0, 0, 1, 1, 2, 8, len(data)])
            other = choose.choice(samples)
            options = [data[:0], data[start:end] * 3, other[choose.randint(0, len(other)) :]]
            data = data[:start] + choose.choice([*options, *choose.choices(tokens, k=5)]) + data[end:]
        yield data
