import numpy as np
import pytest

from rayfix_codegen.ops import fold
from rayfix_firmware import readings
from rayfix_firmware.gateway import intake
from support.kernels import assert_kernels_match


def test_c_and_viper_match_numpy_on_random_bytes():
    rng, calls, rows, columns = np.random.default_rng(0), 60, 5, 300
    row_of = rng.integers(-2, rows, (calls, fold.KEYS))
    row_of[10:][row_of[10:] == fold.UNBOUND] = 0
    batch = np.zeros((calls, 12), int)
    for field, end in enumerate([33, 600, 40, 30, 70, 90, 2, 1, 1, 1, 2, 2]):
        batch[:, field] = rng.integers(0, end, calls)
    outputs = assert_kernels_match(
        fold.fold_program(32, rows, columns),
        samples=rng.integers(0, 256, (calls, 128)),
        batch=batch,
        row_of=row_of,
        greatest=rng.integers(-128, 0, (calls, 2 * rows * columns)),
    )
    assert (outputs["batch"][:, [fold.NEEDS_ROW, fold.KEPT, fold.LATE]] > 0).any(axis=0).all()


def test_it_reads_what_the_firmware_packs_and_keeps_the_strongest():
    heard = [(700, 300, -70, 0), (700, 300, -50, 25), (700, 300, -60, 0), (700, 1, -40, 100), (700, 2, -45, 900)]
    records = bytearray(4 * len(heard))
    for index, reading in enumerate(heard):
        readings.pack(records, 4 * index, *reading)
    batch = np.zeros((1, 12), int)
    batch[0, [intake.COUNT, intake.YOUNG_AGE, intake.OLDEST_AGE, intake.BANK]] = len(heard), 2, 20, 1
    outputs = fold.fold_program(len(heard), 1, 301).run(
        samples=np.array([records]), batch=batch, row_of=np.zeros((1, fold.KEYS)), greatest=np.full((1, 602), -128)
    )
    previous, current = outputs["greatest"].reshape(2, 301)
    assert (current[300], previous[1], previous[2]) == (-50, -40, -45)
    assert (outputs["greatest"] > -128).sum() == 3
    assert outputs["batch"][0, [intake.NEEDS_SLOT, intake.KEPT, intake.LATE]].tolist() == [-1, 5, 1]
    taken = [readings.unpack(outputs["samples"].tobytes(), 4 * index) for index in range(len(heard))]
    assert taken == [*heard[:4], (700, 2, -45, 500)]


@pytest.mark.parametrize(("one", "expected"), [(intake.ONE_ANCHOR, (705, 2)), (intake.ONE_TAG, (5, 302))])
def test_a_member_cannot_speak_for_another_whatever_its_readings_say(one, expected):
    records = bytearray(4)
    readings.pack(records, 0, 700, 300, -70, 0)
    batch = np.zeros((1, 12), int)
    batch[0, [intake.COUNT, intake.FIRST_TAG, intake.FIRST_ANCHOR, one]] = 1, 5, 2, 1
    outputs = fold.fold_program(1, 1, 400).run(
        samples=np.array([records]), batch=batch, row_of=np.zeros((1, fold.KEYS))
    )
    assert readings.unpack(outputs["samples"].tobytes(), 0)[:2] == expected
