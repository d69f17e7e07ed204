"""Timing, and the one form in which results are printed."""

import time
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")


def timed(work: Callable[[], Result]) -> tuple[float, Result]:
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def report(path: str, ours: str, theirs: str, ratio: float, target: float) -> None:
    verdict = "met" if ratio >= target else "MISSED"
    print(f"{path}: {ours} against {theirs}: {ratio:.2f}x (target {target:g}x, {verdict})", flush=True)
