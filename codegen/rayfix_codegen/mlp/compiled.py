"""What `compile_mlp` returns: the device's predictions, and a report on them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from rayfix_codegen.errors import CodegenError
from rayfix_codegen.mlp.classes import Classes
from rayfix_codegen.mlp.scaled import ScaledMlp
from rayfix_codegen.ops.dense import Dense
from rayfix_codegen.storage import Array

Format = Literal["c", "emlearn", "native", "viper"]


@dataclass(frozen=True)
class Errors:
    """How far the integer code is from a float reference, for each output or each class's probability."""

    rows: int
    rms: Array
    largest: Array
    relative: Array
    """The RMS error over the reference's standard deviation."""
    agreement: float | None
    """The share of rows that a classifier labels as the reference does."""

    @staticmethod
    def of(mlp: ScaledMlp, classes: Classes | None, rows: Array, expected: Array) -> "Errors":
        ours, agreement, resolution = mlp.predict(rows), None, mlp.outputs.scale
        if classes:
            ours, resolution = classes.probabilities(ours), resolution[:1]
            agreement = classes.agreement(ours, expected)
        rms = np.sqrt(np.mean((ours - expected) ** 2, axis=0))
        relative = rms / np.maximum(expected.std(axis=0), resolution)
        return Errors(len(rows), rms, np.abs(ours - expected).max(axis=0), relative, agreement)

    def lines(self, reference: str) -> list[str]:
        heading = f"error against {reference}, on {self.rows:,} rows of the sample:"
        if self.agreement is not None:
            probabilities = f"  probabilities: RMS {self.rms.max():.2g}, at most {self.largest.max():.2g}"
            return [heading, f"  the same label: {self.agreement:.2%}", probabilities]
        return [heading] + [
            f"  output {index}: RMS {rms:.3g} ({relative:.2%} of its standard deviation), at most {most:.3g}"
            for index, (rms, relative, most) in enumerate(zip(self.rms, self.relative, self.largest, strict=True))
        ]


@dataclass(frozen=True, repr=False)
class CompiledMlp:
    """What `compile_mlp` made. Print it for the report."""

    name: str
    folder: Path
    board: str
    format: Format
    compact: bool
    flash_bytes: int
    ram_bytes: int
    mlp: ScaledMlp
    columns: list[str]
    """The inputs' names, if the estimator was fitted on a data frame."""
    classes: Classes | None
    against_sklearn: Errors
    against_emlearn: Errors | None
    """None where emlearn's float C can't be generated or run."""

    @property
    def rms_error(self) -> Array:
        return self.against_sklearn.rms

    @property
    def max_error(self) -> Array:
        return self.against_sklearn.largest

    @property
    def relative_error(self) -> Array:
        return self.against_sklearn.relative

    def predict(self, rows: ArrayLike) -> Array:
        """Return what the device computes: a classifier's labels, or [n, outputs] in a regressor's own units."""
        return self.classes.choose(self.predict_proba(rows)) if self.classes else self._outputs(rows)

    def predict_proba(self, rows: ArrayLike) -> Array:
        """Return the [n, classes] probabilities that the device computes."""
        if not self.classes:
            raise CodegenError(f"{self.name} is a regressor, which has no probabilities: call predict")
        return self.classes.probabilities(self._outputs(rows))

    def _outputs(self, rows: ArrayLike) -> Array:
        return self.mlp.predict(checked_rows(rows, "the input", len(self.mlp.inputs.scale), self.columns))

    def __repr__(self) -> str:
        layers = [op for op in self.mlp.program.ops if isinstance(op, Dense)]
        shape = "-".join(str(size) for size in [layers[0].inputs.size, *(layer.outputs.size for layer in layers)])
        form = f"{self.format}, compact" if self.compact else self.format
        return "\n".join(
            [
                f"{self.name}: a {shape} MLP{' classifier' if self.classes else ''} for {self.board} ({form})",
                f"weights: {', '.join(layer.weights.dtype for layer in layers)}",
                f"flash: about {self.flash_bytes:,} bytes. RAM: {self.ram_bytes:,} bytes, and the stack",
                *self.against_sklearn.lines("scikit-learn"),
                *(self.against_emlearn.lines("emlearn's float C") if self.against_emlearn else []),
            ]
        )


def checked_rows(table: ArrayLike, called: str, width: int, columns: list[str], least_rows: int = 0) -> Array:
    wanted = f"give {f'{least_rows} or more ' if least_rows else ''}rows of {width} numbers, like the training inputs"
    try:
        rows = np.asarray(table.toarray() if hasattr(table, "toarray") else table, float)
    except (TypeError, ValueError) as error:
        raise CodegenError(f"{called} isn't a table of numbers ({error}): {wanted}") from None
    if rows.ndim != 2 or rows.shape[1] != width or len(rows) < least_rows:
        raise CodegenError(f"{called} has shape {rows.shape}: {wanted}")
    if not np.isfinite(rows).all():
        row, column = np.argwhere(~np.isfinite(rows))[0]
        raise CodegenError(f"{called} has {rows[row, column]} in row {row}, column {column}: drop or fill such rows")
    if columns and list(getattr(table, "columns", columns)) != columns:
        raise CodegenError(f"{called} has other columns than the estimator was fitted on: give {columns}")
    return rows
