"""An MLP as an integer program, with input and output scales chosen from a sample."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from rayfix_codegen.mlp.classes import Classes
from rayfix_codegen.mlp.network import Network
from rayfix_codegen.mlp.quantise import HEADROOM, TINY, even_scales, quantise, to_integers
from rayfix_codegen.program import Buffer, Program
from rayfix_codegen.storage import Array

INT16_MAX = 32767
ENOUGH_ROWS = 3000
LOGITS_PER_PROBABILITY = 4
"""An error in a logit moves a probability by at most a quarter as much."""
CHANGED_LABELS_PER_TOLERANCE = 0.2


@dataclass(frozen=True)
class Scaling:
    """real = integer * scale + offset, for each element of an int16 buffer."""

    scale: Array
    offset: Array

    @staticmethod
    def covering(rows: Array) -> "Scaling":
        """Choose powers of two and round offsets, so that integer readings convert with a subtraction and a shift."""
        low, high = rows.min(axis=0), rows.max(axis=0)
        middle = (low + high) / 2
        reach = np.where(high > low, (high - low) / 2, np.where(middle == 0, 1, np.abs(middle)))
        unit = 2.0 ** np.floor(np.log2(reach / 4))
        return Scaling(2.0 ** np.ceil(np.log2(HEADROOM * reach / INT16_MAX)), np.rint(middle / unit) * unit + 0.0)

    def to_integers(self, values: ArrayLike) -> Array:
        return to_integers(values, self.scale, self.offset, "int16")

    def to_real(self, integers: ArrayLike) -> Array:
        real: Array = np.asarray(integers) * self.scale + self.offset
        return real


@dataclass(frozen=True)
class ScaledMlp:
    program: Program
    inputs: Scaling
    outputs: Scaling

    @staticmethod
    def of(network: Network, sample: Array, tolerance: float) -> "ScaledMlp":
        sample = _enlarged(sample)
        return ScaledMlp._quantised(network, sample, Scaling.covering(network.predict(sample)), tolerance)

    @staticmethod
    def of_classifier(network: Network, classes: Classes, sample: Array, tolerance: float) -> "ScaledMlp":
        """Quantise logits. They share one scale and have no offset, so that they compare as integers.

        `tolerance` bounds the RMS error of the probabilities, and the share of labels that change.
        """
        network, sample = classes.centred(network), _enlarged(sample)
        logits = network.predict(sample)
        outputs = Scaling.covering(np.outer([-1, 1], np.full(logits.shape[1], np.abs(logits).max())))
        relative = tolerance * min(1, LOGITS_PER_PROBABILITY / max(logits.std(axis=0).max(), TINY))
        exact = classes.probabilities(logits)
        for stricter in (1, 2, 4, 16):
            mlp = ScaledMlp._quantised(network, sample, outputs, relative / stricter)
            ours = classes.probabilities(mlp.predict(sample))
            if 1 - classes.agreement(ours, exact) <= tolerance * CHANGED_LABELS_PER_TOLERANCE:
                break
        return mlp

    @staticmethod
    def _quantised(network: Network, sample: Array, outputs: Scaling, tolerance: float) -> "ScaledMlp":
        finest = Scaling.covering(sample)
        coarser = 2.0 ** np.floor(np.log2(even_scales(finest.scale, network.weights[0])))
        inputs = Scaling(coarser, finest.offset)
        source = Buffer("inputs", "int16", network.shape[0], "input")
        target = Buffer("outputs", "int16", network.shape[-1], "output")
        ops = quantise(
            network,
            sample,
            source,
            target,
            input_scale=inputs.scale,
            input_offset=inputs.offset,
            output_scale=outputs.scale,
            output_offset=outputs.offset,
            tolerance=tolerance,
        )
        return ScaledMlp(Program("predict", (source, target), tuple(ops)), inputs, outputs)

    def run(self, integers: Array) -> Array:
        """Return exactly what the compiled code does, for [n, inputs] integers."""
        return self.program.run(inputs=integers)["outputs"]

    def predict(self, rows: ArrayLike) -> Array:
        """Do as the compiled code does, from [n, inputs] to [n, outputs] in the estimator's own units."""
        return self.outputs.to_real(self.run(self.inputs.to_integers(rows)))


def _enlarged(sample: Array) -> Array:
    """Add rows like those of a small sample, which would otherwise pass for more exact than it is."""
    random = np.random.default_rng(0)
    base, first, second = sample[random.integers(len(sample), size=(3, max(0, ENOUGH_ROWS - len(sample))))]
    # The fewer the rows for each input, the more directions the sample misses.
    deviation = (sample - sample[0]).std(axis=0)  # exactly 0 for an input that never varies
    noise = deviation * np.clip(np.sqrt(sample.shape[1] / len(sample)) / 2, 1 / 8, 1)
    return np.vstack([sample, base + (first - second) / 4 + noise * random.normal(size=base.shape)])
