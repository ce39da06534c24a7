"""The plain C library that `compile` writes."""

import base64
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from rayfix import RayfixError, load_site, train
from rayfix.deploy.avr import slots_for, write_gateway
from rayfix.deploy.c_library import write_library
from rayfix.gateway_memory import c_tag_bytes, c_work_bytes
from rayfix.site.tags import Tag
from rayfix_codegen.boards import BOARDS
from support.cores import run_c
from support.cores.images import STRICT, run
from support.crowds import AWAY_S, crowd
from support.sites import small_site
from support.tools import need, rayfix

SANITIZED = ["-pedantic", "-fsanitize=undefined,address", "-fno-sanitize-recover=all"]
FOLLOW = """
#include <stdio.h>
#include "rayfix.h"
static rayfix_tag tag;
static rayfix_work work;
static uint8_t up[RAYFIX_ANCHORS] = {1, 1, 1, 1, 1, 1};
int main(void) {
    int period = 0, next, anchor, rssi_dbm;
    rayfix_fix fix;
    if (rayfix_hear(&tag, RAYFIX_ANCHORS, -50) || rayfix_hear(&tag, -1, -50) || rayfix_hear(&tag, 0, 42)) return 1;
    while (scanf("%d %d %d", &next, &anchor, &rssi_dbm) == 3) {
        for (; period < next; period++)
            if (rayfix_close_period(&tag, up, &fix, &work) == RAYFIX_LOCATED)
                printf("%d %d %d %d %d %d %d\\n",
                       period, fix.x_cm, fix.y_cm, fix.floor, fix.zone, fix.radius_cm, fix.age);
        rayfix_hear(&tag, anchor, rssi_dbm);
    }
    return 0;
}
"""
DESCRIBE = """
#include <stdio.h>
#include "rayfix.h"
static const char *const anchors[] = {RAYFIX_ANCHOR_NAMES}, *const zones[] = {RAYFIX_ZONE_NAMES};
int main(void) {
    printf("%s\\n%s\\n%s\\n%zu %zu", RAYFIX_SITE, anchors[5], zones[0], sizeof(rayfix_tag), sizeof(rayfix_work));
}
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return load_site(small_site(tmp_path_factory.mktemp("site"))).model_copy(update={"away_after": AWAY_S})


@pytest.fixture(scope="module")
def model(site):
    return train(site, "cascade", folds=0)


def run_main(source, folder, data=b""):
    if source:
        (folder / "rayfix_example.c").write_text(source)
    run([need("gcc"), *STRICT, *SANITIZED, "rayfix_example.c", "rayfix.c", "rayfix_model.c"], folder)
    return run([folder / "a.out"], folder, input=data, env={"ASAN_OPTIONS": "detect_leaks=0"}).decode()


def test_the_command_writes_an_example_that_checks_itself(model, tmp_path):
    model.save(tmp_path / "model.rayfix")
    report = rayfix("compile", tmp_path / "model.rayfix", "--board", "generic", "-o", tmp_path).stdout
    assert "flash: about" in report
    assert "for 20 tags" in report
    assert run_main(None, tmp_path).endswith("all fixes equal the host's\n")


def test_the_whole_folder_drops_into_a_program_or_a_cmake_project(model, tmp_path):
    write_library(model, BOARDS["generic"], tmp_path / "lib")
    (tmp_path / "app.c").write_text(DESCRIBE)
    run([need("gcc"), *STRICT, "-Ilib", *tmp_path.glob("lib/*.c"), "app.c"], tmp_path)
    assert run([tmp_path / "a.out"], tmp_path).decode().startswith(model.site.name)
    run([need("cmake"), "-S", "lib", "-B", "build"], tmp_path)
    run(["cmake", "--build", "build"], tmp_path)
    assert run([tmp_path / "build" / "rayfix_example"], tmp_path).endswith(b"all fixes equal the host's\n")


def test_a_tag_comes_and_goes_as_it_does_on_the_host(model, site, tmp_path):
    readings = crowd(site.anchor_ids, 60).query("tag == 'keys' and not 20 < time < 40")[
        ["time", "tag", "anchor", "rssi"]
    ]
    lines = [f"{int(time)} {site.anchor_ids.index(anchor)} {rssi:.0f}" for time, _, anchor, rssi in readings.values]
    write_library(model, BOARDS["generic"], tmp_path)
    printed = run_main(FOLLOW, tmp_path, "\n".join([*lines, "60 0 0"]).encode())
    rows = [list(map(int, line.split())) for line in printed.splitlines()]
    assert [model.legend.fix(period, "keys", numbers, age) for period, *numbers, age in rows] == list(
        model.fixes(readings)
    )
    assert max(row[-1] for row in rows) == AWAY_S - 1


def test_names_stay_text_and_sizes_are_as_reported(model, tmp_path):
    name = 'a"b\\ */ ??/ %s é{{x}}'
    anchors = (*model.site.anchors[:5], model.site.anchors[5].model_copy(update={"id": name}))
    site = model.site.model_copy(update={"name": name, "anchors": anchors, "zones": ()})
    write_library(replace(model, site=site), BOARDS["generic"], tmp_path)
    assert run_main(DESCRIBE, tmp_path).splitlines()[:3] == [name, name, ""]
    sizes = np.array(run_main(DESCRIBE, tmp_path).split()[-2:], int)
    assert set([c_tag_bytes(model.program, 6), c_work_bytes(model.program, 6)] - sizes) <= {0, 1, 2, 3}


@pytest.mark.parametrize(
    ("board", "compact"), [("cortex-m0plus", None), ("cortex-m0plus", True), ("cortex-m4", None), ("atmega1281", None)]
)
def test_each_core_gives_the_hosts_fixes_within_the_stated_flash(model, tmp_path, board, compact):
    report = write_library(model, BOARDS[board], tmp_path, compact)
    files = {path.name: path.read_text() for path in tmp_path.glob("*.[ch]") if "example" not in path.name}
    files["model.h"] = '#include "rayfix.h"'
    declarations = "static rayfix_tag tag; static rayfix_work work; static const uint8_t up[] = {1, 1, 1, 1, 1, 1};"
    call = """rayfix_fix fix;
        for (int anchor = 0; anchor < RAYFIX_ANCHORS; anchor++) rayfix_hear(&tag, anchor, io.inputs[anchor]);
        rayfix_close_period(&tag, up, &fix, &work);
        io.outputs[0] = fix.x_cm, io.outputs[1] = fix.y_cm, io.outputs[2] = fix.floor, io.outputs[3] = fix.zone;
        io.outputs[4] = fix.radius_cm"""
    rows = np.random.default_rng(0).integers(-127, 0, (20, 6), np.int8)
    result = run_c(files, declarations, call, BOARDS[board].core, rows, np.zeros(5, np.int32), tmp_path)
    stepper, state = model.stepper(), model.stepper().start(1)
    np.testing.assert_array_equal(result.outputs, [stepper.step(state, row[None], np.ones((1, 6)))[0] for row in rows])
    stated_kb = float(report.split("about ")[1].split()[0])
    assert 0.95 < 1024 * stated_kb / result.flash_bytes < 1.4


def test_the_boards_flash_chooses_speed_or_size(model, tmp_path):
    def report_for(kilobytes):
        return write_library(model, replace(BOARDS["cortex-m0plus"], flash_bytes=kilobytes * 1024), tmp_path)

    assert "compact" not in report_for(32).split(": ")[1]
    assert "compact C99" in report_for(12)
    with pytest.raises(RayfixError, match=r"doesn't fit the cortex-m0plus: it needs [\d.]+ KB of flash"):
        report_for(4)


def test_too_many_tags_or_a_host_only_method_is_refused(model, tmp_path):
    with pytest.raises(RayfixError, match="of RAM for 100 tags"):
        write_library(replace(model, tags=100), BOARDS["atmega1281"], tmp_path)
    with pytest.raises(RayfixError, match="only on the host"):
        write_library(replace(model, program=None), BOARDS["generic"], tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_the_avr_gateways_source_builds_as_the_report_says_without_warnings(model, tmp_path):
    need("avr-gcc")
    command = write_gateway(model, tmp_path).rpartition(": ")[2]
    run(f"{command} -Wall -Wextra -Werror", tmp_path / "gateway", shell=True)
    assert "Only the library" in write_gateway(replace(model, board="atmega1281", tags=40), tmp_path)


def test_names_that_would_push_an_avrs_tables_out_of_reach_are_refused(model, tmp_path):
    names = random.Random(0)
    tags = tuple(Tag(id=base64.b64encode(names.randbytes(96)).decode()) for _ in range(512))
    crowded = replace(model, site=model.site.model_copy(update={"tags": tags}))
    assert "flash for its tables and names" in write_gateway(crowded, tmp_path)


def test_the_manuals_example_runs(model, tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "c-library.md").read_text(encoding="utf-8")
    rest = """
#include <stdio.h>
void publish(int tag, const rayfix_fix *fix) { printf("%d,%d ", tag, (int)fix->age); }
int main(void) { on_reading(3, 0, -50); every_period(); every_period(); }
"""
    write_library(model, BOARDS["generic"], tmp_path)
    assert run_main(page.split("```c")[1].split("```")[0] + rest, tmp_path) == "3,0 3,1 "


@pytest.mark.parametrize("tags", [1, 8, 14])
def test_a_model_that_training_sized_for_the_avr_fits_its_gateway(site, tags):
    assert slots_for(train(site, board="atmega1281", tags=tags)) == tags
