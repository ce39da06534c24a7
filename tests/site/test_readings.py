import logging

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rayfix import RayfixError, limits
from rayfix.site.readings import read_readings
from rayfix.text import from_cell, to_cell

ANCHORS = ["b827eb4521b4", "000000000101", "Door"]
CLEAN = """\
time,tag,anchor,rssi
1581248844.25,keys,b827eb4521b4,-74
1581248844.5,NA,000000000101,-60
1581248846,keys,Door,-81
"""
EXPECTED = [
    (1581248844.25, "keys", "b827eb4521b4", -74),
    (1581248844.5, "NA", "000000000101", -60),
    (1581248846, "keys", "Door", -81),
]
HEADER, *ROWS = CLEAN.splitlines()
AS_SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "header case, spaces and units": CLEAN.replace(HEADER, " Time (s) , TAG,Anchor , RSSI [dBm]"),
    "spaces round cells": CLEAN.replace(",", " , "),
    "other order": "\n".join(",".join(reversed(line.split(","))) for line in CLEAN.splitlines()),
    "extra columns": "\n".join(f"note,{line}," for line in CLEAN.splitlines()),
    "blank rows": CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "title": "Readings, by time and tag\n\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "quoted": "\n".join(",".join(f'"{cell}"' for cell in line.split(",")) for line in CLEAN.splitlines()),
    "ISO times": CLEAN.replace("1581248844", "2020-02-09T11:47:24").replace("1581248846", "2020-02-09 12:47:26+01:00"),
    "unsorted": "\n".join([HEADER, *reversed(ROWS)]),
    "joined files": "\n".join([HEADER, ROWS[0], HEADER, *ROWS[1:]]),
    "joined files with units": "\n".join([HEADER, ROWS[0], "\ufeffTime (s),tag,anchor,RSSI", "s,,,dBm", *ROWS[1:]]),
    "MAC spelling": CLEAN.replace("b827eb4521b4", "B8:27:EB:45:21:B4"),
    "zeros lost": CLEAN.replace("000000000101", "101"),
    "typed minus and unit": CLEAN.replace("-74", "\N{MINUS SIGN}74 dBm").replace("-60", "-60.2"),
}


def packets(interval, apart):
    """Each is heard by all the anchors, one `apart` after another."""
    return "".join(
        f"\n{interval * i + apart * k},a,{anchor},-50" for i in range(40) for k, anchor in enumerate(ANCHORS)
    )


def read(tmp_path, text, **options):
    (tmp_path / "r.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return sorted(read_readings(tmp_path / "r.csv", ANCHORS, **options).itertuples(index=False, name=None))


@pytest.mark.parametrize("way", AS_SAVED)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, way):
    assert read(tmp_path, AS_SAVED[way]) == EXPECTED


def test_a_data_frame_reads_like_its_file(tmp_path):
    frame = pd.DataFrame(EXPECTED, columns=["Time", "tag", "anchor", "rssi"], index=[7, 7, 3])
    for times in frame.Time, pd.to_datetime(frame.Time, unit="s"):
        assert list(read_readings(frame.assign(Time=times), ANCHORS).itertuples(index=False, name=None)) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("1581248846", "20200209114726"), "line 4: time .* no Unix time"),
        (HEADER + "".join(f"\n{500 * i},a,Door,-50" for i in range(99)), "line 2: .* milliseconds"),
        (HEADER + "".join(f"\n{46082.5 + i / 86400},a,Door,-50" for i in range(3)), "line 2: .* day number"),
        (HEADER + packets(250.25, apart=7), "line 2: .* milliseconds"),
        (HEADER + "\n1,a,Door,-0.62", "line 2: rssi '-0.62' is a fraction"),
        (CLEAN.replace("-", ""), "line 2: rssi .* minus sign"),
        (CLEAN.replace("-60", "-6O"), "line 3: rssi '-6O' isn't a number"),
        (CLEAN.replace("1581248846", "09/02/2020 11:47"), "line 4: time .* ISO 8601"),
        (CLEAN.replace("1581248846", '"1,500"'), "line 4: .* thousands"),
        (CLEAN.replace(",NA,", ",,"), "line 3: tag is missing"),
        (CLEAN.replace("1581248846", ""), "line 4: time is missing"),
        (CLEAN.replace("44.5", "44,5"), "line 3: more cells"),
        (CLEAN.replace("44.25", "44,2,5"), "line 2: more cells"),
        (CLEAN.replace("44.5", "44,2,5"), "line 3: more cells"),
        (CLEAN.replace("NA", "a\x1b[2J"), "line 3: .* control character"),
        (CLEAN.replace("NA", "n" * 129), "line 3: .* longer than 128"),
        (CLEAN.replace("NA", '"open'), "unclosed quote"),
        (CLEAN.replace("rssi", "level"), "line 1: no column rssi"),
        (CLEAN.replace("rssi", "rssi,RSSI"), "two columns"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        ("x" * (limits.LINE_CHARACTERS + 1), "line 1: longer than"),
        ("", "empty"),
        (HEADER + "\n1,a,elsewhere,-50", "no reading can be used.*elsewhere"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_what_is_doubtful_is_refused_by_name(tmp_path, text, message):
    with pytest.raises(RayfixError, match=message):
        read(tmp_path, text)


def test_impossible_readings_and_unknown_anchors_are_counted_in_one_message(tmp_path, caplog):
    with caplog.at_level(logging.WARNING):
        assert read(tmp_path, CLEAN + "1,a,Door,42\n1,a,Door,-200\n1,a,Door,\n1,a,attic,-50\n") == EXPECTED
    (message,) = caplog.messages
    assert "3 readings with an impossible RSSI (first at line 5) and 1 reading from unknown anchors (attic)" in message


def test_a_tag_that_may_be_asleep_for_minutes_is_read_and_remarked_on(tmp_path, caplog):
    assert len(read(tmp_path, HEADER + packets(2.5, apart=0.007))) == 120 and not caplog.messages
    assert len(read(tmp_path, HEADER + packets(250.25, apart=0.007))) == 120
    assert "line 2" in caplog.text and "milliseconds" in caplog.text


def test_names_that_all_look_like_numbers_stay_as_written(tmp_path):
    text = f"{HEADER}\n1,007,Door,-50\n2,7,Door,-50\n3,1e3,Door,-50"
    assert [row[1] for row in read(tmp_path, text)] == ["007", "7", "1e3"]


def test_a_tag_has_one_spelling(tmp_path):
    text = f"{HEADER}\n1,AA:BB:CC:00:11:22,Door,-50\n2,aa-bb-cc-00-11-22,Door,-50\n3,007,Door,-50\n4,7,Door,-50"
    assert [row[1] for row in read(tmp_path, text)] == ["AA:BB:CC:00:11:22"] * 2 + ["007", "7"]
    assert read(tmp_path, text, tags=["aabbcc001122"])[0][1] == "aabbcc001122"


def test_a_header_alone_is_no_readings(tmp_path):
    assert read(tmp_path, HEADER) == []


def test_line_numbers_hold_across_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr("rayfix.site.csv_file.CHUNK_ROWS", 1)
    text = HEADER + "".join(f"\n{i}.5,tag-{i // 900},Door,-50" for i in range(2500))
    assert len({row[1] for row in read(tmp_path, text)}) == 3
    with pytest.raises(RayfixError, match="line 2502: rssi 'x'"):
        read(tmp_path, text + "\n1,a,Door,x")


@settings(max_examples=150)
@given(st.integers(0, len(CLEAN)), st.integers(0, 6), st.binary(max_size=4) | st.text(',;"\n\r-.e0 ').map(str.encode))
def test_damage_gives_readings_or_a_message(tmp_path, at, cut, junk):
    try:
        rows = read(tmp_path, CLEAN.encode()[:at] + junk + CLEAN.encode()[at + cut :])
    except RayfixError as error:
        assert "r.csv" in str(error)
    else:
        assert all(anchor in ANCHORS and -127 <= rssi < 0 for _, _, anchor, rssi in rows)


@given(st.text("='+-@a1", min_size=1))
def test_formula_guard_round_trips(name):
    assert from_cell(to_cell(name)) == name
    assert to_cell(name)[0] not in "=+@"
