"""Timing, and a row of the table."""

import statistics
import time


def timed(action):
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1000


def report(name, target, measure, times=20, unit="ms"):
    found = sorted(measure() for _ in range(times))
    digits = 2 if unit == "times" else 0
    median, worst = (f"{figure:,.{digits}f}" for figure in (statistics.median(found), found[-1]))
    print(f"| {name} | {unit} | {median} | {worst} | {target} | {times} |", flush=True)
