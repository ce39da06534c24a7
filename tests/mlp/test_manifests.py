"""A generated folder, dropped whole into each kind of project."""

import json

import pytest
import yaml

import rayfix
from support.cores.images import STRICT, run
from support.mlps import digits, digits_mlp, weather, weather_mlp
from support.tools import need

APP = """
#include <stdio.h>
#include "rain.h"
#include "rain_vectors.h"
#include "digit.h"
#include "digit_classes.h"
#include "digit_vectors.h"
int main(void) {
    static rain_predict_work rain_work;
    static digit_predict_work digit_work;
    int16_t outputs[DIGIT_CLASSES];
    float probabilities[DIGIT_CLASSES];
    rain_predict(rain_vector_inputs[0], outputs, NULL, &rain_work);
    printf("%d ", outputs[1] == rain_vector_outputs[0][1]);
    digit_predict(digit_vector_inputs[0], outputs, NULL, &digit_work);
    digit_probabilities(outputs, probabilities);
    printf("%d %d", (int)digit_labels[digit_class(outputs)], probabilities[4] > 0.5f);
}
"""
PRINTED = b"1 4 1"


def generate(folder, **options):
    rayfix.compile_mlp(weather_mlp(), weather()[0], folder, name="rain", **options)
    rayfix.compile_mlp(digits_mlp(), digits()[0][4:900], folder, name="digit", **options)


@pytest.fixture
def project(tmp_path):
    generate(tmp_path / "lib")
    (tmp_path / "app.c").write_text(APP)
    return tmp_path


def build_with_cmake(project, lines):
    opening = ["cmake_minimum_required(VERSION 3.13)", "project(app C)", "add_executable(app app.c)"]
    (project / "CMakeLists.txt").write_text("\n".join([*opening, *lines]))
    run([need("cmake"), "-B", "build"], project)
    run(["cmake", "--build", "build"], project)
    return run([project / "build" / "app"], project)


def test_every_c_file_can_be_given_to_the_compiler(project):
    run([need("gcc"), *STRICT, "-Ilib", *project.glob("lib/*.c"), "app.c"], project)
    assert run([project / "a.out"], project) == PRINTED


def test_cmake_builds_it(project):
    assert build_with_cmake(project, ["add_subdirectory(lib)", "target_link_libraries(app rain digit)"]) == PRINTED


def test_the_zephyr_module_builds_against_stand_ins_for_zephyrs_commands(project):
    module = yaml.safe_load((project / "lib" / "zephyr" / "module.yml").read_text())
    lines = [
        "macro(zephyr_library_named name)\nadd_library(module STATIC)\nendmacro()",
        "macro(zephyr_library_sources)\ntarget_sources(module PRIVATE ${ARGN})\nendmacro()",
        "macro(zephyr_include_directories)\ntarget_include_directories(module PUBLIC ${ARGN})\nendmacro()",
        f"add_subdirectory(lib/{module['build']['cmake']})",
        "target_link_libraries(app module)",
    ]
    assert build_with_cmake(project, lines) == PRINTED


def test_arduino_builds_it_around_the_sketchs_own_main(tmp_path):
    generate(tmp_path / "libraries" / "models", board="atmega1281")
    for folder in ("sketch", "build"):
        (tmp_path / folder).mkdir()
    sketch = APP.replace("int main(void)", "void loop() {}\nvoid setup()")
    (tmp_path / "sketch" / "sketch.ino").write_text(sketch)
    hardware = ["-hardware", "/usr/share/arduino/hardware", "-hardware", "/usr/share/arduino-builder"]
    places = ["-tools", "/usr/bin", "-libraries", "libraries", "-build-path", tmp_path / "build"]
    board = ["-fqbn", "arduino:avr:mega:cpu=atmega2560"]
    board += ["-prefs", "compiler.cpp.extra_flags=-DDECIMAL_DIG=9"]  # Debian's core doesn't build without it
    run([need("arduino-builder"), *hardware, *places, *board, "sketch/sketch.ino"], tmp_path)
    image = (tmp_path / "build" / "sketch.ino.elf").read_bytes()
    assert b"%d %d" in image
    assert b"test vectors pass" not in image


def test_platformio_is_given_the_libraries_that_are_still_there(project):
    def listed():
        return json.loads((project / "lib" / "library.json").read_text())["build"]["srcFilter"]

    assert listed() == ["+<digit.c>", "+<rain.c>"]
    (project / "lib" / "digit.c").unlink()
    rayfix.compile_mlp(weather_mlp(), weather()[0], project / "lib", name="rain")
    assert listed() == ["+<rain.c>"]


def test_a_projects_own_build_files_are_left_alone(tmp_path, caplog):
    (tmp_path / "CMakeLists.txt").write_text("project(mine)")
    rayfix.compile_mlp(weather_mlp(), weather()[0], tmp_path)
    assert (tmp_path / "CMakeLists.txt").read_text() == "project(mine)"
    assert not (tmp_path / "library.json").exists()
    assert "has its own CMakeLists.txt" in caplog.text
