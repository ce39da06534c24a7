"""The files of a compiled MLP that come from templates: scales, classes, test vectors, an example and a page."""

import json

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from rayfix_codegen.emit.c import emit_inline, string_literal
from rayfix_codegen.mlp.compiled import CompiledMlp
from rayfix_codegen.mlp.scaled import INT16_MAX, Scaling
from rayfix_codegen.storage import Array
from rayfix_codegen.targets import Target

TYPICAL_VECTORS = 6
WHOLE_FLOAT = 1.5 * 2**23
"""The middle of the floats whose last bit is worth 1."""


def companion_files(compiled: CompiledMlp, target: Target, sample: Array, columns: list[str]) -> dict[str, bytes]:
    name, mlp = compiled.name, compiled.mlp
    typical = sample[np.linspace(0, len(sample) - 1, TYPICAL_VECTORS).astype(int)]
    extremes = np.outer([-INT16_MAX - 1, INT16_MAX], np.ones(sample.shape[1], int))
    vectors = np.vstack([mlp.inputs.to_integers(typical), extremes])
    facts = {
        "name": name,
        "NAME": name.upper(),
        "format": compiled.format,
        "classes": compiled.classes,
        "decays": np.exp(-mlp.outputs.scale[0] * 2.0 ** np.arange(16)).round(12).tolist(),
        "report": repr(compiled),
        "sides": {"input": _described(mlp.inputs, columns), "output": _described(mlp.outputs, [])},
        "vectors": {"inputs": vectors.tolist(), "outputs": mlp.run(vectors).tolist()},
        "example": typical[0].tolist(),
        "work_bytes": mlp.program.bytes("scratch"),
    }
    files = {f"{name}_README.md": _render("README.md", facts)}
    if compiled.format == "emlearn":
        # A program written for emlearn may well have a NAME_INPUTS or a NAME_labels of its own.
        inner = f"{name}_fixed"
        code = emit_inline(inner, mlp.program, target)
        facts |= {"model": name, "name": inner, "NAME": inner.upper(), "code": code}
        return files | {f"{name}.h": _render("emlearn.h", facts)}
    header, source = ("h", "c") if compiled.format == "c" else ("py", "py")
    templates = [f"scales.{header}", f"vectors.{header}", f"example.{source}"]
    templates += [f"classes.{header}"] if compiled.classes else []
    return files | {f"{name}_{template}": _render(template, facts) for template in templates}


def _render(template: str, facts: dict[str, object]) -> bytes:
    return _TEMPLATES.get_template(f"{template}.jinja").render(facts).encode()


_TEMPLATES = Environment(
    loader=PackageLoader("rayfix_codegen.mlp"), undefined=StrictUndefined, keep_trailing_newline=True, trim_blocks=True
)
_TEMPLATES.filters |= {"literal": string_literal, "repr": repr}


def _described(scaling: Scaling, columns: list[str]) -> list[dict[str, object]]:
    low, high = scaling.to_real(-INT16_MAX - 1), scaling.to_real(INT16_MAX)
    zeros = WHOLE_FLOAT * scaling.scale
    return [
        {
            "label": f"{index} {_code_span(columns[index])}" if columns else index,
            "scale": float(scaling.scale[index]),
            "shift": float(zeros[index] - scaling.offset[index]),
            "zero": hex(zeros.astype(np.float32).view(np.int32)[index]),
            "offset": float(scaling.offset[index]),
            "range": f"{low[index]:.6g} to {high[index]:.6g}",
        }
        for index in range(len(low))
    ]


def _code_span(text: str) -> str:
    """Keep a column's name as text within a Markdown table."""
    return "`" + json.dumps(text, ensure_ascii=False).replace("`", "'").replace("|", "\\|") + "`"
