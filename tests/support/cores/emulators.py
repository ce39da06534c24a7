"""Each emulator takes an image and the contents of `io` for each call.

It returns the contents after each call, each call's cost, and the deepest stack in bytes.
"""

import json
import struct
import tempfile
from functools import cache
from pathlib import Path

from support.cores import m4_cycles
from support.cores.images import RAM_BYTES, RAM_START, run
from support.tools import need

HERE = Path(__file__).parent
PAINT = b"\x5a"
STACK_BYTES = 8192
AVR_DATA_SPACE = 0x800000


def uncounted(image, blocks):
    """Run either ARM core at full speed, and give no costs."""
    answers, _, stack_bytes = _traced(image, blocks, is_tracing=False)
    return answers, [], stack_bytes


def unicorn(image, blocks):
    """Count instructions on either ARM core."""
    answers, traces, stack_bytes = _traced(image, blocks)
    return answers, [len(trace) for trace in traces], stack_bytes


def modelled_m4(image, blocks):
    """Count a Cortex-M4's cycles by `m4_cycles`' model."""
    answers, traces, stack_bytes = _traced(image, blocks)
    instructions, turn = m4_cycles.disassemble(image.elf), image.symbols["turn"] & ~1
    return answers, [m4_cycles.cycles(instructions, [*trace, turn]) for trace in traces], stack_bytes


def _traced(image, blocks, is_tracing=True):
    """Run on Unicorn. In place of each call's cost, return the addresses of its instructions."""
    from unicorn import UC_ARCH_ARM, UC_HOOK_CODE, UC_MODE_MCLASS, UC_MODE_THUMB, Uc, arm_const

    model = arm_const.UC_CPU_ARM_CORTEX_M4 if image.core == "cortex-m4" else arm_const.UC_CPU_ARM_CORTEX_M0
    core = Uc(UC_ARCH_ARM, UC_MODE_THUMB | UC_MODE_MCLASS, model)
    core.mem_map(RAM_START, RAM_BYTES)
    for address, data in image.segments:
        core.mem_write(address, data)
    stack = RAM_START + RAM_BYTES - STACK_BYTES
    core.mem_write(stack, PAINT * STACK_BYTES)
    core.reg_write(arm_const.UC_ARM_REG_SP, stack + STACK_BYTES)
    turn, io = image.symbols["turn"] & ~1, image.symbols["io"]
    answers, traces = [], [[]]
    if is_tracing:
        core.hook_add(UC_HOOK_CODE, lambda _core, address, *_: traces[-1].append(address))
    core.emu_start(image.symbols["main"], turn, count=1000)
    for block in blocks:
        core.mem_write(io, block)
        traces.append([])
        core.emu_start(turn | 1, turn + 2)
        core.emu_start(turn + 2 | 1, turn, count=50_000_000)
        answers.append(bytes(core.mem_read(io, len(block))))
    return answers, traces[1:], len(core.mem_read(stack, STACK_BYTES).lstrip(PAINT))


def rp2040js(image, blocks):
    """Count a Cortex-M0+'s cycles, with the RP2040's one-cycle multiplier and no wait states."""
    from emulated.pico import pico_folder

    settings = {
        "folder": str(pico_folder()),
        "segments": [[address, data.hex()] for address, data in image.segments],
        "stack": [RAM_START + RAM_BYTES - STACK_BYTES, RAM_START + RAM_BYTES],
        "blocks": [block.hex() for block in blocks],
        **{name: image.symbols[name] for name in ("main", "turn", "io")},
    }
    report = json.loads(run([need("node"), HERE / "m0plus_cycles.mjs"], HERE, input=json.dumps(settings).encode()))
    return [bytes.fromhex(answer) for answer in report["answers"]], report["costs"], report["stackBytes"]


def simavr(image, blocks):
    """Count an ATmega1281's cycles."""
    addresses = image.symbols["turn"], *(image.symbols[name] - AVR_DATA_SPACE for name in ("io", "_end"))
    command = [simavr_tool("avr_cycles"), raw_avr_image(image.elf), *map(str, addresses), str(len(blocks[0]))]
    run(command, image.elf.parent, input=b"".join(blocks))
    output = (image.elf.parent / "answers").read_bytes()
    costs, stacks, answers = zip(*struct.iter_unpack(f"=II{len(blocks[0])}s", output), strict=True)
    return answers, costs, max(stacks)


def raw_avr_image(elf):
    run([need("avr-objcopy"), "-O", "binary", elf, "flash.bin"], elf.parent)
    return elf.with_name("flash.bin")


@cache
def _tools_folder():
    return tempfile.TemporaryDirectory()


@cache
def simavr_tool(name):
    """Build one of the programs here that wrap libsimavr."""
    need("simavr")
    folder = Path(_tools_folder().name)
    run([need("gcc"), "-O2", "-Wall", HERE / f"{name}.c", "-lsimavr", "-lelf", "-o", name], folder)
    return folder / name
