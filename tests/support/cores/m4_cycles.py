"""A model of the Cortex-M4's timing with no wait states, applied to a trace. docs/speed.md states it."""

import re
from itertools import pairwise
from typing import NamedTuple

from support.cores.images import run
from support.tools import need

TAKEN_BRANCH = 2
LINE = re.compile(r"^ *([0-9a-f]+):\t([0-9a-f ]+)\t([a-z][\w.]*)\t?(.*)$", re.MULTILINE)
BRANCH = re.compile(r"(b|bl|blx|bx)(eq|ne|cs|cc|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)?(\.[nw])?|cbn?z|tb[bh]")


class Instruction(NamedTuple):
    size: int
    cycles: int
    single: str
    """"load" or "store", if it moves a single register."""
    may_branch: bool


def disassemble(elf):
    listing = run([need("arm-none-eabi-objdump"), "-d", "-M", "reg-names-raw", elf], elf.parent).decode()
    return {
        int(address, 16): _instruction(len(code.replace(" ", "")) // 2, mnemonic, operands)
        for address, code, mnemonic, operands in LINE.findall(listing)
    }


def cycles(instructions, trace):
    """Return the cycles from the first address in `trace` until the last is reached."""
    total, pipelined = 0, False
    for address, following in pairwise(trace):
        instruction = instructions[address]
        total += instruction.cycles - (pipelined and instruction.single == "load")
        pipelined = bool(instruction.single)
        address += instruction.size
        if instruction.may_branch and following != address:
            total += TAKEN_BRANCH
            continue
        while address != following:  # Unicorn doesn't report what an IT block skips
            total, pipelined, address = total + 1, False, address + instructions[address].size
    return total


def _instruction(size, mnemonic, operands):
    may_branch = bool(BRANCH.fullmatch(mnemonic) or re.search(r"^(pc|r15),|(pc|r15)}", operands))
    if re.match(r"v?(ldm|stm|push|pop)", mnemonic):
        return Instruction(size, 1 + _words(operands), "", may_branch)
    if mnemonic.startswith(("ldrd", "strd")):
        return Instruction(size, 3, "", may_branch)
    if re.match(r"v?ldr", mnemonic):
        return Instruction(size, 2, "load", may_branch)
    return Instruction(size, 1, "store" if re.match(r"v?str", mnemonic) else "", may_branch)


def _words(operands):
    """Count the words in a register list such as {r4, r5, r14} or {d8-d9}."""
    ranges = re.findall(r"([rsd])(\d+)(?:-[rsd](\d+))?", operands[operands.index("{") : operands.index("}")])
    return sum((int(last or first) - int(first) + 1) * (2 if kind == "d" else 1) for kind, first, last in ranges)
