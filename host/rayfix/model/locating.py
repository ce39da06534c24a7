"""From the visits in a file of readings to their fixes."""

import logging
import os
from collections.abc import Iterator
from itertools import pairwise
from multiprocessing.pool import ThreadPool

import numpy as np

from rayfix.legend import Legend
from rayfix.methods.visits import Visits
from rayfix.model.steppers import FloatStepper, IntegerStepper
from rayfix.model.tracks import CompiledTracks, Tracks
from rayfix_codegen.errors import CodegenError
from rayfix_codegen.ops.likelihood import CheapestCell
from rayfix_codegen.program import Program
from rayfix_codegen.storage import Array

logger = logging.getLogger(__name__)

OPERATIONS_PER_COMPILATION = 8000
"""NumPy runs about so many, on however few tags, in the time that compiling takes."""
OPERATIONS_PER_FIX = 1
"""What each further tag in a step costs it."""
MANY_LOOK_UPS = 10_000
FIXES_PER_THREAD = 60_000
"""Fewer take little longer than another thread takes to load the program."""
BLOCK_FIXES = 4096
CHUNK_FIXES = 100_000
SLOWLY = "locating slowly, with NumPy, as the model's C can't run on this computer: %s"


def run_program(program: Program, visits: Visits) -> Array:
    """Return each row's five integers. They are the same from NumPy and from the compiled C."""
    if _gains_from_compiling(program, visits):
        try:
            return run_compiled(program, visits)
        except CodegenError as error:
            logger.warning(SLOWLY, error)
    return visits.follow(IntegerStepper(program), np.int32)


def start_tracks(stepper: IntegerStepper | FloatStepper, slots: int) -> Tracks | CompiledTracks:
    """Follow tags for as long as they come, which is always worth compiling for."""
    if isinstance(stepper, IntegerStepper) and _is_faster_compiled(stepper.program):
        try:
            return CompiledTracks(stepper.program, slots)
        except CodegenError as error:
            logger.warning(SLOWLY, error)
    return Tracks(stepper, slots)


def _is_faster_compiled(program: Program) -> bool:
    """In a search of many cells, NumPy remembers look-ups that C repeats."""
    searches = [op for op in program.ops if isinstance(op, CheapestCell)]
    return all(search.neighbours.size * search.levels.size <= MANY_LOOK_UPS for search in searches)


def _gains_from_compiling(program: Program, visits: Visits) -> bool:
    work = visits.steps * len(program.ops) + len(visits.period) * OPERATIONS_PER_FIX
    return work >= OPERATIONS_PER_COMPILATION and _is_faster_compiled(program)


def run_compiled(program: Program, visits: Visits) -> Array:
    """Share the visits of a long file among the processor's cores."""
    from rayfix_codegen.wasm import CompiledProgram

    count = len(visits.period)
    afresh, numbers = np.zeros(count, bool), np.empty((count, 5), np.int32)
    afresh[visits.bounds[:-1]] = True

    def follow(compiled: CompiledProgram, first: int, end: int) -> None:
        for start in range(first, end, BLOCK_FIXES):
            stop = min(start + BLOCK_FIXES, end)
            rssi, up = visits.heard(start, stop), visits.up(np.arange(start, stop))
            numbers[start:stop] = compiled.run(afresh[start:stop], rssi=rssi, up=up)["fix"]

    threads = min(os.cpu_count() or 1, count // FIXES_PER_THREAD + 1)
    edges = np.unique(visits.bounds[np.searchsorted(visits.bounds, np.linspace(0, count, threads + 1))])
    with ThreadPool(threads) as pool:  # unlike an executor's, its threads don't hold up Ctrl-C
        pool.starmap(follow, [(CompiledProgram(program), *rows) for rows in pairwise(edges)])
    return numbers


def fix_columns(legend: Legend, visits: Visits, numbers: Array) -> Iterator[list[Array]]:
    """Do as `Legend.fix` does, to many rows at a time, in order of time and then tag. There is at least one chunk."""
    tags, floors, zones = (np.array([*names, None]) for names in (visits.stream.tags, legend.floors, legend.zones))
    ages, order = visits.ages(), np.lexsort((visits.tag, visits.period))
    for rows in np.split(order, range(CHUNK_FIXES, len(order), CHUNK_FIXES)):
        x_cm, y_cm, floor, zone, radius_cm = numbers[rows].T.astype(np.int64)
        x, y, radius = (100 * legend.origin_m[0] + x_cm) / 100, (100 * legend.origin_m[1] + y_cm) / 100, radius_cm / 100
        if not legend.has_position:
            x = y = radius = np.full(len(rows), None)
        time, age = (visits.period[rows] + 1) * legend.period_ms / 1000, ages[rows] * legend.period_ms / 1000
        yield [time, tags[visits.tag[rows]], x, y, floors[floor], zones[zone], radius, age]
