"""Link C for a bare core."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

from rayfix_codegen.mpy.compilers import zig_for
from support.tools import need

FLASH_START = 0x10000000
RAM_START, RAM_BYTES = 0x20000000, 256 * 1024
ARM_LINK = [
    "-nostartfiles",
    "--specs=nano.specs",
    "-Wl,-e,main,-N,--no-warn-rwx-segments",
    f"-Wl,-Ttext={RAM_START:#x}",
]
COMPILERS = {
    "cortex-m0plus": ["arm-none-eabi-gcc", "-mthumb", "-mcpu=cortex-m0plus", *ARM_LINK],
    "cortex-m4": [
        "arm-none-eabi-gcc",
        "-mthumb",
        "-mcpu=cortex-m4",
        "-mfloat-abi=softfp",
        "-mfpu=fpv4-sp-d16",
        *ARM_LINK,
    ],
    "avr": ["avr-gcc", "-mmcu=atmega1281"],
}
STRICT = ("-std=c99", "-Wall", "-Wextra", "-Werror")


@dataclass(frozen=True)
class Image:
    core: str
    elf: Path
    symbols: dict[str, int]
    segments: list[tuple[int, bytes]]
    flash_bytes: int
    variable_bytes: int


def run(command, folder, **options):
    done = subprocess.run(command, cwd=folder, capture_output=True, timeout=600, **options)
    assert done.returncode == 0, done.stderr.decode(errors="replace")[-3000:]
    return done.stdout


def build_image(files, core, folder, flags=("-O2", *STRICT), clang=False, tables_in_flash=False):
    """An ARM image lies in RAM, and starts at `main`. With `clang`, that compiles model.c."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    sources = [name for name in files if name.endswith(".c")]
    if clang:
        compiler = zig_for({"cortex-m0plus": "armv6m", "cortex-m4": "armv7emsp"}[core])
        run([*compiler.compile, *flags, "-c", "model.c", "-o", "model.o"], folder)
        sources[sources.index("model.c")] = "model.o"
    gcc, *machine = COMPILERS[core]
    trimming = ["-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"]
    placing = [f"-Wl,--section-start=.rodata={FLASH_START:#x},-Tdata={RAM_START + RAM_BYTES // 2:#x}"] * tables_in_flash
    run([need(gcc), *machine, *flags, *trimming, *placing, *sources, "-lm", "-o", "image.elf"], folder)
    return read_image(folder / "image.elf", core)


def read_image(path, core):
    with path.open("rb") as file:
        elf = ELFFile(file)
        symbols = {symbol.name: symbol["st_value"] for symbol in elf.get_section_by_name(".symtab").iter_symbols()}
        segments = [(segment["p_vaddr"], segment.data()) for segment in elf.iter_segments("PT_LOAD")]
        loaded = [section for section in elf.iter_sections() if section["sh_flags"] & SH_FLAGS.SHF_ALLOC]
        flash_bytes = sum(section.data_size for section in loaded if section["sh_type"] != "SHT_NOBITS")
        variable_bytes = sum(section.data_size for section in loaded if section.name in (".data", ".bss"))
    return Image(core, path, symbols, segments, flash_bytes, variable_bytes)
