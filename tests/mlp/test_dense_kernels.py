"""Every dense kernel against NumPy: portable C under sanitizers, viper, and assembly on emulated cores."""

import tempfile
from dataclasses import replace
from itertools import pairwise
from random import Random
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from rayfix_codegen.emit.c import emit_c
from rayfix_codegen.errors import CodegenError
from rayfix_codegen.mlp.layer import ACCUMULATOR_MAX, worst_sums
from rayfix_codegen.mlp.tanh import tanh_segments
from rayfix_codegen.ops.dense import Dense
from rayfix_codegen.program import Buffer, Program, constant
from rayfix_codegen.targets import PORTABLE, Target
from support.cores import emulators, run_c, run_program
from support.cores.images import STRICT, build_image, run
from support.kernels import assert_kernels_match
from support.tools import need

TARGETS = {
    "m0plus": Target("cortex-m0plus"),
    "m0plus-compact": Target("cortex-m0plus", compact=True),
    "m4": Target("cortex-m4"),
    "m4-compact": Target("cortex-m4", compact=True),
    "avr": Target("avr"),
}
ARM = {name: target for name, target in TARGETS.items() if target.core != "avr"}


class Case(NamedTuple):
    inputs: int
    outputs: int
    input_type: str = "int16"
    weight_type: str = "int8"
    output_type: str = "int32"
    relu: bool = False
    tanh: bool = False
    extreme: bool = False
    seed: int = 0


CASES = st.builds(
    Case,
    inputs=st.integers(1, 70),
    outputs=st.integers(1, 45),
    input_type=st.sampled_from(["int16", "int8"]),
    weight_type=st.sampled_from(["int8", "int8", "int16"]),
    output_type=st.sampled_from(["int16", "int32", "int8"]),
    relu=st.booleans(),
    tanh=st.booleans(),
    extreme=st.booleans(),
    seed=st.integers(0, 2**32),
)


def dense(source, target, weights, biases, shifts, weight_type="int8", relu=False):
    tables = [("weights", weight_type, weights), ("biases", "int32", biases), ("shifts", "uint8", shifts)]
    return Dense(source, target, *(constant(f"{target.name}_{name}", *table) for name, *table in tables), relu)


def layer_and_rows(case):
    """Return a program, and inputs that include those that drive sums to their very bounds."""
    random = np.random.default_rng(case.seed)
    inputs, weight = np.iinfo(case.input_type), np.iinfo(case.weight_type)
    limit = min(-weight.min, ACCUMULATOR_MAX // (case.inputs * -inputs.min))
    shape = case.outputs, case.inputs
    weights = random.choice([-limit, limit - 1], shape) if case.extreme else random.integers(-limit, limit, shape)
    reach = worst_sums(weights, np.zeros(1), case.input_type)
    biases = (ACCUMULATOR_MAX - reach) * random.choice(
        [-1, 0, 1e-6, 1] if case.extreme else [-1e-6, 1e-6], case.outputs
    )
    # Shifts leave some outputs in range and saturate others.
    spare_bits = np.log2(reach + np.abs(biases) + 1) - np.iinfo(case.output_type).bits
    shifts = np.clip(spare_bits.astype(int) + random.integers(-3, 4, case.outputs), 0, 30)
    source, target = (
        Buffer("x", case.input_type, case.inputs, "input"),
        Buffer("y", case.output_type, shape[0], "output"),
    )
    op = dense(source, target, weights, biases.astype(int), shifts, case.weight_type, case.relu)
    if case.tanh and case.output_type == "int16":
        op = replace(op, relu=False, segments=tanh_segments())
    signs = np.vstack([weights[:3], -weights[-3:], weights[-1:], -weights[:1], np.ones(shape[1]), -np.ones(shape[1])])
    rows = [np.where(signs > 0, inputs.max, inputs.min), random.integers(inputs.min, inputs.max, (4, case.inputs))]
    return Program("run", (source, target), (op,)), np.vstack(rows)


def assert_core_matches(program, rows, target, **options):
    emulator = emulators.simavr if target.core == "avr" else emulators.uncounted
    with tempfile.TemporaryDirectory() as folder:
        outputs = run_program(program, target, rows, folder, emulator, **options).outputs
    np.testing.assert_array_equal(outputs, program.run(x=rows)["y"])


@given(CASES)
def test_the_definition_is_exact_integer_arithmetic(case):
    program, rows = layer_and_rows(case._replace(tanh=False))
    layer = program.ops[0].layer
    sums = rows.astype(object) @ layer.weights.T.astype(object) + layer.biases.astype(object)
    expected = np.clip(sums >> layer.shifts.astype(object), layer.low, layer.high)
    assert program.run(x=rows)["y"].tolist() == expected.tolist()


@settings(max_examples=12, phases=[Phase.explicit, Phase.generate])
@given(CASES)
@example(Case(60, 9, extreme=True))
@example(Case(60, 9, output_type="int16", tanh=True, extreme=True))
@example(Case(2, 9, weight_type="int16", relu=True, extreme=True))
def test_portable_c_and_viper_match(case):
    program, rows = layer_and_rows(case)
    assert_kernels_match(program, x=rows)


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
@settings(max_examples=30, phases=[Phase.explicit, Phase.generate])
@given(case=CASES)
@example(case=Case(1, 1))
@example(case=Case(60, 39, output_type="int16", tanh=True, extreme=True))
@example(case=Case(60, 39, output_type="int16", relu=True, extreme=True))
@example(case=Case(255, 1, extreme=True))
@example(case=Case(256, 7, input_type="int8", extreme=True))
@example(case=Case(259, 7, input_type="int8", extreme=True))
@example(case=Case(501, 11, extreme=True))
@example(case=Case(1, 255, input_type="int8", output_type="int8"))
@example(case=Case(3, 300, weight_type="int16", extreme=True))
def test_assembly_matches(target, case):
    assert_core_matches(*layer_and_rows(case), target)


def two_layers_and_tanh():
    random = np.random.default_rng(1)
    source, hidden, target = (
        Buffer("x", "int8", 13, "input"),
        Buffer("h", "int16", 23),
        Buffer("y", "int16", 3, "output"),
    )
    first = dense(source, hidden, random.integers(-128, 128, (23, 13)), random.integers(-999, 999, 23), [3] * 23)
    second = dense(hidden, target, random.integers(-999, 999, (3, 23)), [5, 0, -5], [12, 13, 17], "int16")
    program = Program("run", (source, target), (replace(first, segments=tanh_segments()), second))
    return program, random.integers(-128, 128, (8, 13))


@pytest.mark.parametrize("level", ["-O0", "-Os", "-O3", "-Os -flto"])
@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
def test_any_optimisation_level_will_do(target, level):
    assert_core_matches(*two_layers_and_tanh(), target, flags=(*level.split(), *STRICT))


@pytest.mark.parametrize("target", ARM.values(), ids=ARM)
def test_clang_assembles_it_too(target):
    assert_core_matches(*two_layers_and_tanh(), target, clang=True)


@pytest.mark.parametrize("target", ARM.values(), ids=ARM)
def test_the_c_around_the_assembly_has_no_undefined_behaviour(target):
    flags = ("-O1", "-fsanitize=undefined", "-fsanitize-undefined-trap-on-error")
    assert_core_matches(*layer_and_rows(Case(60, 13, extreme=True)), target, flags=flags)
    assert_core_matches(*two_layers_and_tanh(), target, flags=flags)


@pytest.mark.parametrize("target", [PORTABLE, *TARGETS.values()], ids=["portable", *TARGETS])
def test_tanh_matches_over_its_whole_table_and_beyond(target):
    source, values = Buffer("x", "int16", 1, "input"), Buffer("y", "int16", 128, "output")
    spread = dense(source, values, np.ones(128), np.arange(128), np.zeros(128))
    program = Program("run", (source, values), (replace(spread, segments=tanh_segments()),))
    rows = np.array([-32768, *range(-4224, 4225, 128), 32767])[:, None]
    if target == PORTABLE:
        outputs = assert_kernels_match(program, x=rows)["y"]
        assert np.abs(outputs / 32767 - np.tanh((rows + np.arange(128)) / 1024)).max() < 0.0008
    else:
        assert_core_matches(program, rows, target)


@pytest.mark.parametrize("core", ["cortex-m0plus", "cortex-m4"])
def test_compact_is_smaller_and_fast_is_faster(core, tmp_path):
    program, rows = layer_and_rows(Case(40, 20))
    fast, compact = (run_program(program, Target(core, small), rows, tmp_path) for small in (False, True))
    assert compact.flash_bytes < fast.flash_bytes / 1.5
    assert fast.costs.max() < compact.costs.min()


@settings(max_examples=15, phases=[Phase.explicit, Phase.generate])
@given(st.lists(st.integers(1, 30), min_size=3, max_size=7), st.randoms(use_true_random=False))
@example(sizes=[200, 56, 201, 3, 7], choices=Random(0))
def test_the_m4_runs_any_chain_of_layers_as_one(sizes, choices):
    random = np.random.default_rng(choices.getrandbits(32))
    source, target = Buffer("x", "int16", sizes[0], "input"), Buffer("y", "int16", sizes[-1], "output")
    hidden = [Buffer(f"h{index}", "int16", size) for index, size in enumerate(sizes[1:-1])]
    ops = []
    for inputs, outputs in pairwise([source, *hidden, target]):
        weights = random.integers(-128, 128, (outputs.size, inputs.size))
        op = dense(inputs, outputs, weights, *random.integers([[-9999], [7]], [[9999], [12]], (2, outputs.size)))
        ops.append(choices.choice([op, replace(op, relu=True), replace(op, segments=tanh_segments())]))
    rows = random.integers(-3000, 3000, (4, sizes[0]))
    assert_core_matches(Program("run", (source, target), tuple(ops)), rows, TARGETS["m4"])


def test_a_hidden_layer_that_is_read_again_is_still_written():
    source, hidden = Buffer("x", "int16", 1, "input"), Buffer("h", "int16", 1)
    unused, target = Buffer("u", "int16", 1), Buffer("y", "int16", 1, "output")
    ops = [dense(*ends, [3], [1], [0]) for ends in [(source, hidden), (hidden, unused), (hidden, target)]]
    assert_core_matches(Program("run", (source, target), tuple(ops)), np.array([[5]]), TARGETS["m4"])


def test_the_m4_takes_the_published_cycles(tmp_path):
    source, target = Buffer("x", "int16", 60, "input"), Buffer("y", "int16", 4, "output")
    hidden = Buffer("h", "int16", 39)
    first = dense(source, hidden, np.full((39, 60), 3), np.ones(39), np.full(39, 9), relu=True)
    second = dense(hidden, target, np.full((4, 39), 3), np.ones(4), np.full(4, 9))
    program = Program("run", (source, target), (first, second))
    assert run_program(program, TARGETS["m4"], np.ones((1, 60)), tmp_path, emulators.modelled_m4).costs[0] <= 3050


def test_the_m4s_cycle_model_follows_its_rules(tmp_path):
    costs = {
        "push {r4, r10, lr}": 4,
        "ldr r0, [sp]": 2,
        "ldrh r1, [sp]": 1,
        "str r0, [sp]": 1,
        "ldr r0, [sp]; ": 1,
        "ldrd r0, r1, [sp]": 3,
        "ldrsb r0, [sp]": 2,
        "ldm sp, {r0-r3}": 5,
        "smlad r0, r1, r2, r0": 1,
        "cmp r0, r0; bne 1f; it ne; movne r0, #1; beq 1f; nop; 1:": 7,
        "bic r0, #1": 1,
        "pop {r4, r10, pc}": 6,
    }

    def cycles(lines):
        body = "\\n".join(lines)
        header = f'#include <stdint.h>\n__attribute__((naked, noinline)) void work(void) {{ __asm__("{body}"); }}'
        rows = np.zeros((1, 1), "int8")
        return run_c(
            {"model.h": header},
            "",
            "work(), io.outputs[0] = 1",
            "cortex-m4",
            rows,
            rows[0],
            tmp_path,
            emulators.modelled_m4,
        )

    assert cycles(costs).costs[0] - cycles(["bx lr"]).costs[0] == sum(costs.values()) - 3


def test_straight_line_code_goes_to_ram_under_the_pico_sdk(tmp_path):
    library = emit_c("model", [layer_and_rows(Case(8, 8))[0]], TARGETS["m0plus"])
    files = {"model.h": library.header, "model.c": library.source}
    for flags, in_ram in [((), False), (("-DPICO_ON_DEVICE=1",), True)]:
        build_image(files, "cortex-m0plus", tmp_path, flags=("-c", *flags))
        sections = run([need("arm-none-eabi-objdump"), "-h", "image.elf"], tmp_path)
        assert (b".time_critical" in sections) == in_ram


def test_a_layer_that_could_overflow_is_refused():
    source, target = Buffer("x", "int16", 2, "input"), Buffer("y", "int32", 1, "output")
    dense(source, target, [32767, -32768], [32767], [0], "int16")
    with pytest.raises(CodegenError, match="could overflow"):
        dense(source, target, [32767, -32768], [32768], [0], "int16")
