"""A trained model."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from rayfix.errors import RayfixError
from rayfix.legend import Legend
from rayfix.methods import import_locators
from rayfix.methods.base import Locator
from rayfix.methods.visits import Visits
from rayfix.model.archive import Contents, cause, read_archive, write_archive
from rayfix.model.locating import fix_columns, run_program, start_tracks
from rayfix.model.migration import migrated_fields, migrated_manifest, needs_migration
from rayfix.model.steppers import FloatStepper, IntegerStepper, zone_finder
from rayfix.model.tracks import CompiledTracks, Tracks
from rayfix.records import Fix
from rayfix.site.readers import without_readers
from rayfix.site.readings import read_readings
from rayfix.site.schema import Site
from rayfix.site.stream import Stream
from rayfix.site.tables import TableSource
from rayfix_codegen import ops
from rayfix_codegen.program import Program
from rayfix_codegen.storage import Array, decode, encode

STORED_FIELDS = ("method", "locator", "program", "origin_m", "board", "tags", "survey_digest")


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    site: Site
    method: str
    locator: Locator
    program: Program | None
    """What a gateway runs. Methods that stay on the host have none."""
    origin_m: tuple[int, int]
    board: str
    tags: int
    """How many tags at once it was sized for, on `board`."""
    survey_digest: str | None

    def __repr__(self) -> str:
        return f"<{self.method} model of {self.site.name}, {self.hash}>"

    @property
    def legend(self) -> Legend:
        legend = self.site.legend(self.origin_m, self.locator.has_position)
        return replace(legend, knows_gains=self.survey_digest is not None or self.locator.learnt_from_traffic)

    @property
    def expected_error_m(self) -> float | None:
        return self.locator.expected_error_m

    @cached_property
    def hash(self) -> str:
        return hashlib.sha256(json.dumps(self._stored.manifest).encode()).hexdigest()[:12]

    def save(self, path: str | Path) -> None:
        write_archive(Path(path), self._stored)

    def stepper(self, floating: bool = False) -> IntegerStepper | FloatStepper:
        """Return what turns a period's readings into each tag's five integers."""
        if self.program and not floating:
            return IntegerStepper(self.program)
        return FloatStepper(self.locator, self.origin_m, zone_finder(self.site, self.locator, self.origin_m))

    def tracks(self, slots: int) -> Tracks | CompiledTracks:
        """Return what follows so many tags at once, period by period."""
        return start_tracks(self.stepper(), slots)

    def locate(self, readings: TableSource, *, floating: bool = False, smooth: bool = False) -> pd.DataFrame:
        """Return the fixes for a CSV file or a data frame of readings: time, tag, x, y, floor, zone, radius, age."""
        chunks = self.fix_columns(readings, floating=floating, smooth=smooth)
        columns = map(np.concatenate, zip(*chunks, strict=True))
        table = pd.DataFrame(dict(zip(Fix._fields, columns, strict=True)), copy=False)
        return table.astype(dict.fromkeys(["x", "y", "radius"], float))

    def fixes(self, readings: TableSource, *, floating: bool = False, smooth: bool = False) -> Iterator[Fix]:
        """Do as `locate` does, and give the records that a gateway's session would."""
        chunks = self.fix_columns(readings, floating=floating, smooth=smooth)
        return (fix for columns in chunks for fix in map(Fix, *(column.tolist() for column in columns)))

    def fix_columns(self, readings: TableSource, *, floating: bool, smooth: bool) -> Iterator[list[Array]]:
        """Locate at once, and return the fixes in chunks, each with a column for every field of `Fix`."""
        rows = read_readings(readings, self.site.anchor_ids, self.site.tag_ids)
        stream = Stream.of(without_readers(rows, self.site.anchor_addresses, self.site.tag_ids), self.site.period_ms)
        del rows  # a long file's take gigabytes
        visits = Visits.of(stream, self.site.away_periods)
        stepper = self.stepper(floating or smooth)
        if isinstance(stepper, IntegerStepper):
            numbers = run_program(stepper.program, visits)
        elif smooth:
            from rayfix.model import smoothing  # SciPy is slow to import

            numbers = smoothing.smooth(stepper, visits, self.site.period)
        else:
            numbers = visits.follow(stepper, np.int32)
        return fix_columns(self.legend, visits, numbers)

    @cached_property
    def _stored(self) -> Contents:
        arrays: dict[str, Array] = {}
        fields = {name: encode(getattr(self, name), arrays) for name in STORED_FIELDS}
        return Contents({"site": self.site.model_dump(mode="json", exclude_none=True), **fields}, arrays)


def load_model(path: str | Path) -> Model:
    stored = read_archive(Path(path))
    ops.import_all()
    try:
        import_locators(stored.manifest["method"])
        site, is_old = Site.model_validate(stored.manifest["site"]), needs_migration(stored.version, stored.manifest)
        manifest = migrated_manifest(stored.manifest) if is_old else stored.manifest
        fields = {name: decode(manifest[name], stored.arrays) for name in STORED_FIELDS}
        model = Model(site, **(migrated_fields(site, fields) if is_old else fields))
    except Exception as error:  # any stored class may refuse its fields, in its own way
        raise RayfixError(
            f"{path} is damaged, or was made by a newer rayfix ({cause(error)}): upgrade rayfix, or train it again"
        ) from error
    # Boards and logs know a model by its hash, which must outlast any field that a later release adds.
    vars(model)["_stored"] = stored
    return model
