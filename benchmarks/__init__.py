"""Speed, as ratios to peers that are measured in the same run: `python -m benchmarks`.

Each module here that defines `measure(bench) -> Iterable[Row]` is a case.
"""
