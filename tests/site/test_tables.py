"""Tables as people join, save and log them."""

import datetime
import logging

import openpyxl
import pandas as pd
import pytest

from rayfix import RayfixError, load_site, train
from rayfix.importers.table import site_from_table
from rayfix.model.training import load_samples
from rayfix.records import Reading
from rayfix.site.columns import ColumnChoices
from rayfix.site.readings import read_readings
from rayfix.site.survey import find_trials, read_survey
from rayfix.surveying.file import Place, SurveyFile
from support.sites import small_site
from support.tools import rayfix

pytestmark = pytest.mark.filterwarnings("ignore:The default load_merged_cells")  # pandas' own call

A, B = "02:00:00:00:00:0a", "02:00:00:00:00:0b"
WIDE = f"x,y,{A},{B}\n1,2,-50,-60\n1,2,-51,-61\n3,4,-70,-40\n"
SCANS = [[1, 2, -50, -60], [1, 2, -51, -61], [3, 4, -70, -40]]
HEARD = [
    (scan, *row[:2], anchor, dbm) for scan, row in enumerate(SCANS) for anchor, dbm in zip((A, B), row[2:], strict=True)
]
READINGS = "time,tag,anchor,rssi\n1700000000.25,keys,a,-50\n1700000001.5,keys,b,-60\n"
ROWS = [(1700000000.25, "keys", "a", -50), (1700000001.5, "keys", "b", -60)]


def saved(tmp_path, text, name="t.csv"):
    (tmp_path / name).write_text(text, encoding="utf-8")
    return tmp_path / name


def surveyed(path, **choices):
    site, samples = load_samples(site_from_table(path.parent / "site", path, None, ColumnChoices(**choices)))
    return site, [[*xy, *rssi] for xy, rssi in zip(samples.xy.tolist(), samples.rssi.tolist(), strict=True)]


def read(path, **options):
    return list(read_readings(path, ["a", "b"], **options).itertuples(index=False, name=None))


def long_log(header, row, heard=HEARD):
    lines = (
        row.format(n=n, t=1700000000 + 5 * n, x=x, y=y, ap=ap, dbm=dbm, i=i)
        for i, (n, x, y, ap, dbm) in enumerate(heard)
    )
    return "\n".join([header, *lines])


@pytest.mark.parametrize(
    "second",
    [
        f"y,x,{B},{A}\n4,3,-40,-70\n",
        f'\ufeff"Y (m)";"X";"note";"{B.upper()}";"{A.replace(":", "-")}"\n4,0;3,0;fine;-40;-70\n',
        f"\nfloor_area,y,x,{B},{A},comment\n9,4,3,-40,-70,hm\n",
    ],
)
def test_each_part_of_a_joined_table_is_read_by_its_own_header(tmp_path, second):
    assert surveyed(saved(tmp_path, WIDE.removesuffix("3,4,-70,-40\n") + second))[1] == SCANS


@pytest.mark.parametrize("second", ["pos_x,y,a,room", "x (cm),y,a,room", "x,y,a,zone"])
def test_a_later_header_with_another_title_for_the_same_thing_is_named(tmp_path, second):
    with pytest.raises(RayfixError, match=r"line 3: this header has .* for an earlier one's"):
        surveyed(saved(tmp_path, f"x,y,a,room\n1,2,-50,hall\n{second}\n3,4,-70,den\n"))


@pytest.mark.parametrize("lacking", ["room", "a"])
def test_a_later_part_may_lack_a_column(tmp_path, lacking):
    second = {"y": "4", "x": "3", "b": "-40", "a": "-70", "room": "den"}
    del second[lacking]
    text = f"room,x,y,a,b\nhall,1,2,-50,-60\n{','.join(second)}\n{','.join(second.values())}\n"
    assert [scan[:2] for scan in surveyed(saved(tmp_path, text))[1]] == [[1, 2], [3, 4]]


def test_a_later_part_may_bring_a_title_and_an_anchor_of_its_own(tmp_path):
    site, scans = surveyed(saved(tmp_path, "Monday\nx,y,a\n1,2,-50\nTuesday\ny,x,b,a\n4,3,-40,-70\n"))
    assert (site.anchor_ids, scans) == (("a", "b"), [[1, 2, -50, -128], [3, 4, -70, -40]])


@pytest.mark.parametrize(
    ("first", "second", "scan"),
    [("1,2", "2,1", [-70, -40]), ("1,2", "3,1", [-70, -128, -40]), ("a,b", "c,d", [-40, -70])],
)
def test_a_later_header_may_share_only_its_place_with_the_first(tmp_path, first, second, scan):
    scans = surveyed(saved(tmp_path, f"room,{first}\nhall,-50,-60\nroom,{second}\nden,-40,-70\n"))[1]
    assert len(scans) == 2 and scans[1][-len(scan) :] == scan


def test_other_measures_are_no_anchors_and_other_units_become_metres(tmp_path):
    text = "X (cm),y_ft,a,b,longitude,mag_x,txPower\n150,10,-50,-51,-73.9,-31.5,-59\n400,20,-60,-61,-73.9,-35.5,-59\n"
    assert surveyed(saved(tmp_path, text))[1] == [[1.5, 3.048, -50, -51], [4, 6.096, -60, -61]]


def test_joined_readings_and_surveys_keep_their_columns_and_lines(tmp_path):
    joined = "time,tag,anchor,rssi\n1700000000.25,keys,a,-50\nrssi,anchor,tag,time\n-60,b,keys,1700000001.5\n"
    assert read(saved(tmp_path, joined)) == ROWS
    for more, message in [
        ("x,b,keys,2", "line 5: rssi 'x'"),
        ("1,2,3,4,5,6", "line 5: more"),
        ("time,tag,anchor,rssi,rssi", "line 5: two col"),
    ]:
        with pytest.raises(RayfixError, match=message):
            read(saved(tmp_path, joined + more))
    survey = "time,tag,anchor,rssi,x,y\n1,t,a1,-50,1,2\ntime,tag,anchor,rssi,y,x,zone\n9,t,a1,-50,4,3,study\n"
    rows = read_survey(load_site(small_site(tmp_path / "s")), saved(tmp_path, survey))
    assert rows[["x", "y"]].to_numpy().tolist() == [[1, 2], [3, 4]]


def test_a_recording_that_is_added_to_a_joined_survey_keeps_its_place(tmp_path):
    site = load_site(small_site(tmp_path))
    saved(
        tmp_path, "time,tag,anchor,rssi,x,y\n1,t,a1,-50,1,2\ntime,tag,anchor,rssi,y,x\n9,t,a1,-50,4,3\n", "survey.csv"
    )
    SurveyFile(tmp_path).append(site, [(Reading(20, "t", "a1", -50), Place(site.floor_ids[0], 5, 6))], begins=True)
    assert read_survey(site)[["x", "y"]].to_numpy().tolist() == [[1, 2], [3, 4], [5, 6]]


def test_a_row_that_repeats_titles_is_still_a_row(tmp_path):
    site, scans = surveyed(saved(tmp_path, "time,a,tag,room\n1,-50,tag,room\n2,-60,tag,hall\n"))
    assert site.zone_names == ("hall", "room") and len(scans) == 2


@pytest.mark.parametrize(
    "text",
    [
        long_log("timestamp,x,y,bssid,ssid,rssi", "{t},{x},{y},{ap},net,{dbm}"),
        long_log("time,tag,anchor,rssi,x,y", "{t},t,{ap},{dbm},{x},{y}"),
        long_log("x,y,SSID,MAC Address,level,frequency", "{x},{y},net{i},{ap},{dbm},2412"),
        long_log("x,y,beacon_id,RSSI (dBm),txPower", "{x},{y},{ap},{dbm},-59"),
        long_log("x,y,wifi_bssid,rssi_min,rssi_mean", "{x},{y},{ap},-99,{dbm}"),
        long_log("x,y,Quelle,rssi,kalman,ref_rssi", "{x},{y},{ap},{dbm},-55.5,-59"),
        long_log("x,y,device,Pegel", "{x},{y},{ap},{dbm}"),
        long_log("scan,x,y,mac,rss", "{n},{x},{y},{ap},{dbm}", sorted(HEARD, key=lambda row: row[4])),
        long_log("x,y,mac,signal", "{x},{y},{ap},{dbm}", sorted(HEARD, key=lambda row: row[3])),
        long_log("ts,x,y,mac,gateway,rssi", "{t}000,{x},{y},c3:00:00:00:00:01,{ap},{dbm}"),
    ],
    ids=lambda text: text.partition("\n")[0],
)
def test_a_long_log_gives_what_its_wide_table_does(tmp_path, text):
    site, scans = surveyed(saved(tmp_path, text))
    assert (site.anchor_ids, sorted(scans)) == ((A, B), sorted(SCANS))


def test_a_long_logs_other_radio_is_its_tag_and_a_beacon_has_all_its_numbers(tmp_path):
    site, _ = surveyed(
        saved(tmp_path, "time,room,reader,mac,rssi\n1,hall,r1,t1,-50\n1,hall,r2,t1,-60\n1,den,r1,t2,-70\n")
    )
    assert set(read_survey(site)["tag"]) == {"t1", "t2"}
    (tmp_path / "b").mkdir()
    site, _ = surveyed(
        saved(tmp_path / "b", "room,uuid,major,minor,rssi\nhall,u,1,1,-50\nhall,u,2,1,-60\nhall,u,2,2,-70\n")
    )
    assert site.anchor_ids == ("1-1", "2-1", "2-2")


def test_a_long_log_with_other_titles_is_refused_until_they_are_named(tmp_path):
    path = saved(tmp_path, long_log("x,y,Quelle,Pegel", "{x},{y},ap-{ap},{dbm}"))
    with pytest.raises(RayfixError, match="say which with --anchor"):
        surveyed(path)
    assert surveyed(path, roles={"anchor": "quelle"})[1] == SCANS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *((WIDE.partition("\n")[2].replace(",", gap), "no header") for gap in ",;\t| "),
        ("-50\t-60\thall\n-51\t-61\tden\n", "no header"),
        (WIDE.replace(",", " "), "not spaces"),
        (long_log("x,y,Quelle,rssi,txPower", "{x},{y},ap-{ap},{dbm},-59"), "--anchor"),
        (long_log("x,y,Quelle,rssi,kalman", "{x},{y},ap-{ap},{dbm},-55"), "if Quelle names each row's anchor"),
        (long_log("x,y,bssid,Pegel,Rauschen", "{x},{y},{ap},{dbm},-92"), "if bssid names each row's anchor"),
        ("x,y,a,b,mean_rssi,device\n1,2,-50,-60,-55,p\n3,4,-70,-40,-55,q\n", "if device names each row's anchor"),
        ("x,y,a,\n1,2,-50,-60\n", "column 4 seems to hold RSSI"),
        ("time,room,a\n" + "2026-03-01 12:00,hall,-50\n" * 3, "line 2: the times have lost their seconds"),
        ("time,room,a\n" + "1581250000.0,hall,-50\n" * 3, "line 2: the times have lost their seconds"),
        ("3,4,-70,-40\n" + WIDE, "line 1: a row comes before the header"),
        (f"x,y,mac1,rssi1,mac2,rssi2\n1,2,{A},-50,{B},-60\n3,4,{B},-40,{A},-70\n", "from row to row"),
        ("time,x,y,a\n1.58125E+09,1,2,-50\n1.58125E+09,1,2,-51\n", "line 2: time .* rounded.*--lone-scans"),
    ],
)
def test_a_table_that_would_be_misread_is_refused(tmp_path, text, message):
    with pytest.raises(RayfixError, match=message):
        surveyed(saved(tmp_path, text))


@pytest.mark.parametrize("row", ["1.58125E+09;keys", "1,58125E+12;keys", "2e+09;keys", "5;1.23457E+11"])
def test_numbers_that_a_spreadsheet_rounded_are_refused(tmp_path, row):
    with pytest.raises(RayfixError, match=r"line 4: .* rounded"):
        read(saved(tmp_path, READINGS.replace(",", ";") + row + ";a;-50\n"))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("1700000000250", "1700000001500"),
        ("1700000000250000", "1700000001500000000"),
        ("1.700000000250000000e+09", "1.7000000015e+12"),
    ],
)
def test_unix_times_are_read_in_any_unit(tmp_path, first, second):
    assert read(saved(tmp_path, READINGS.replace("1700000000.25", first).replace("1700000001.5", second))) == ROWS


def test_a_tag_is_one_however_its_accent_is_encoded(tmp_path):
    text = READINGS.replace("keys", "Zo\u00eb", 1).replace("keys", "Zoe\u0308")
    assert len({row[1] for row in read(saved(tmp_path, text))}) == 1


def test_a_title_may_give_the_unit_of_times_from_any_epoch(tmp_path):
    assert read(saved(tmp_path, "time_ms,a\n250,-50\n")) == [(0.25, "tag", "a", -50)]


def test_a_time_that_is_round_by_chance_may_have_an_exponent(tmp_path):
    assert len(read(saved(tmp_path, READINGS + "1.7e+09,keys,a,-50\n"))) == 3


def test_rooms_and_floors_that_differ_only_in_case_or_spacing_are_one(tmp_path):
    rows = ["Ground,Back  Kitchen", "ground,back kitchen", "Ground,back kitchen", "Up,den"]
    site, _ = surveyed(saved(tmp_path, "a,floor,room\n" + "".join(f"-50,{row}\n" for row in rows)))
    assert (site.floor_ids, site.zone_names) == (("Ground", "Up"), ("back kitchen", "den"))
    survey = saved(tmp_path, "time,tag,anchor,rssi,floor,zone\n1,t,a,-50,up,Loft\n2,t,a,-50,Up,LOFT\n3,t,a,-50,Up,Loft")
    assert set(read_survey(site, survey)["zone"]) == {"Loft"}


@pytest.mark.parametrize(
    ("survey", "trial", "lone", "said"),
    [
        ("1,1,2,-50\n2,3,4,-60", "1,1,2,-50\n2,3,4,-60", False, "tracks of 1 tag"),
        ("1,1,2,-50\n2,3,4,-60", "1,1,2,-50\n2,3,4,-60", True, "2 lone scans, since --lone-scans"),
        ("1,1,2,-50\n1,3,4,-60", "1,1,2,-50\n2,3,4,-60", False, "2 lone scans, since some rows of"),
        ("1,1,2,-50\n2,3,4,-60", "1,1,2,-50\n1,3,4,-60", False, "2 lone scans, since some rows of"),
    ],
)
def test_a_survey_and_its_trial_are_read_by_one_rule_which_is_told(tmp_path, caplog, survey, trial, lone, said):
    paths = [saved(tmp_path, "time,x,y,a\n" + rows, name) for rows, name in [(survey, "s.csv"), (trial, "t.csv")]]
    with caplog.at_level(logging.INFO):
        site = site_from_table(tmp_path / "site", *paths, lone=lone)
    assert caplog.text.count(said) == 2
    assert set(read_survey(site)["tag"]) == set(find_trials(site)[0].read(site)[0]["tag"])


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_reads_as_its_csv_does_with_dates_and_notes(tmp_path):
    rows = [[None, datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=row[0]), *row[1:]] for row in ROWS]
    table = [["Tuesday, 1st floor"], [], [None, "Time", "tag", "anchor", "rssi"], *rows]
    assert read(workbook(tmp_path / "b.xlsx", notes=[["Taken with a phone"]], data=table)) == ROWS
    with pytest.raises(RayfixError, match="line 6: rssi 'weak'"):
        read(workbook(tmp_path / "b.xlsx", data=[*table, [None, 1, "keys", "a", "weak"]]))
    with pytest.raises(RayfixError, match="can't be read as a workbook"):
        read(saved(tmp_path, READINGS, "text.xlsx"))


def test_one_of_several_tables_in_a_workbook_must_be_named(tmp_path):
    path = workbook(tmp_path / "b.xlsx", train=[["x", "y", A, B], *SCANS], test=[["x", "y", A, B], SCANS[0]])
    with pytest.raises(RayfixError, match=r"sheets train, test.*b\.xlsx#train"):
        surveyed(path)
    site = site_from_table(tmp_path / "site", tmp_path / "b.xlsx#train", tmp_path / "b.xlsx#test")
    assert (len(read_survey(site)), find_trials(site)[0].name) == (6, "test")


@pytest.mark.parametrize(
    "text",
    [
        "timestamp,phone,B,A,other\n1700000000250,keys,100,-50,-90\n1700000001500,keys,-60,,-90\n",
        "time,beacon,a,b\n1700000000.25,keys,-50,\n1700000001.5,keys,,-60\n",
        "time,beacon,receiver,rssi\n1700000000.25,keys,a,-50\n1700000001.5,keys,b,-60\n",
        "Time (ms),tag,anchor,rssi\n1700000000250,keys,a,-50\n1700000001500,keys,b,-60\n",
        "FirstSeen,tag,a,b\n2023-11-14 22:13:20.25,keys,-50,\n2023-11-14T22:13:21.5Z,keys,,-60\n",
        "Unix (ms),tag,a,b\n1700000000250,keys,-50,\n1700000001500,keys,,-60\n",
        "Date,Time,tag,a,b\n2023-11-14,22:13:20.25,keys,-50,\n2023-11-14 00:00:00,22:13:21.5,keys,,-60\n",
        "time,device,ssid,Quelle,level\n1700000000.25,keys,net,a,-50\n1700000001.5,keys,net,b,-60\n",
    ],
)
def test_a_table_of_scans_is_readings(tmp_path, text):
    assert read(saved(tmp_path, text)) == ROWS


def test_locate_gives_a_wide_table_the_fixes_of_its_readings(tmp_path):
    site = small_site(tmp_path / "site")
    model = train(site, "knn", folds=0)
    model.save(tmp_path / "model")
    readings = pd.read_csv(site / "walks.csv").assign(time=lambda rows: rows["time"] // 1)
    wide = readings.pivot_table(index=["time", "tag"], columns="anchor", values="rssi", aggfunc="max").reset_index()
    pd.testing.assert_frame_equal(model.locate(wide), model.locate(readings))
    wide[:12].to_csv(tmp_path / "wide.csv", index=False)
    lines = rayfix("locate", tmp_path / "model", tmp_path / "wide.csv", "--lone-scans").stdout.splitlines()
    assert [line.split(",")[1] for line in lines[1:]] == [f"scan-{number:02}" for number in range(1, 13)]
