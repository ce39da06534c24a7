"""Convert public RSSI data sets to rayfix site folders.

Usage: python prepare.py SITE CHECKOUT OUT
CHECKOUT is a clone of the repository that docs/accuracy.md names for SITE.
Needs openpyxl, besides rayfix's own dependencies.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

READING = ["time", "tag", "anchor", "rssi"]


def write_site(out: Path, settings: dict, floors: list[dict], anchors: list[dict]) -> None:
    def block(table: dict) -> str:
        return "".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items())

    parts = [block(settings)]
    parts += ["[[floors]]\n" + block(floor) for floor in floors]
    parts += ["[[anchors]]\n" + block(anchor) for anchor in anchors]
    out.mkdir(parents=True, exist_ok=True)
    (out / "site.toml").write_text("\n".join(parts))


def write_survey(out: Path, rows: pd.DataFrame, name: str = "survey") -> None:
    columns = READING + [c for c in ("x", "y", "floor", "zone") if c in rows]
    rows.sort_values("time", kind="stable")[columns].round(3).to_csv(out / f"{name}.csv", index=False)


def write_trial(out: Path, name: str, rows: pd.DataFrame) -> None:
    """Write the readings, and each tag's true position at every whole second after its first."""
    rows = rows.sort_values("time", kind="stable")
    rows[READING].round(3).to_csv(out / f"{name}.csv", index=False)
    truth = []
    for tag, track in rows.groupby("tag", sort=False):
        times = np.arange(int(track.time.min()) + 1, int(track.time.max()) + 2)
        table = pd.DataFrame({"time": times, "tag": tag})
        for axis in "xy":
            table[axis] = np.interp(times, track.time, track[axis])
        if "floor" in track:
            table["floor"] = track.floor.iloc[0]
        truth.append(table)
    pd.concat(truth).round(3).to_csv(out / f"{name}.truth.csv", index=False)


def scans_to_rows(scans: pd.DataFrame, anchors: list[str], keys: list[str]) -> pd.DataFrame:
    """Give untimed scans (NaN = not heard) a tag per point, a second each, and a pause between points."""
    scans = scans.copy()
    point = scans.groupby(keys, sort=False).ngroup()
    scans["tag"] = "point-" + point.astype(str)
    scans["time"] = point * 600 + scans.groupby("tag").cumcount() + 0.5
    kept = ["time", "tag"] + [c for c in ("x", "y", "floor") if c in scans]
    rows = scans.melt(kept, anchors, "anchor", "rssi").dropna(subset="rssi")
    return rows.astype({"rssi": int})


def ring(polygon: shapely.Polygon) -> list:
    return np.round(polygon.exterior.coords[:-1], 2).tolist()


def tetam(source: Path, out: Path) -> None:
    devices = json.loads((source / "cnf/tetam.dev").read_text().splitlines()[0].split(":", 1)[1])
    anchors = [{"id": mac, **dict(zip("xyz", entry[0], strict=False))} for mac, entry in devices.items()]
    cells = [line.split("::") for line in (source / "occ/tetam_0.2.occ").read_text().splitlines()[1:]]
    # The data set's README has the flag the wrong way round: the walks all lie on cells marked 0.
    centres = [json.loads(cell) for cell, flag in cells if flag == "1"]
    blocked = shapely.union_all([shapely.box(x - 0.101, y - 0.101, x + 0.101, y + 0.101) for x, y in centres])
    furniture = blocked.intersection(shapely.box(0.15, 0.15, 20.45, 17.45)).geoms
    floor = {
        "id": "1",
        "outline": [[0, 0], [20.66, 0], [20.66, 17.64], [0, 17.64]],
        "obstacles": [ring(part.simplify(0.15)) for part in furniture if part.area > 0.1],
    }
    write_site(out, {"name": "tetam", "frequency_mhz": 2440, "tag_height": 1.85}, [floor], anchors)

    def read(path: Path, columns: list[str]) -> pd.DataFrame:
        return pd.read_csv(path, names=columns, usecols=range(len(columns)), dtype={"anchor": str})

    def standing(folder: str, seconds: int) -> pd.DataFrame:
        files = sorted((source / "hst" / folder).glob("*.mbd"))
        rows = pd.concat(
            read(file, ["time", "anchor", "tag", "rssi"]).assign(
                x=float(file.stem.split("_")[1]), y=float(file.stem.split("_")[2])
            )
            for file in files
        )
        return rows[rows.time < rows.groupby(["x", "y"]).time.transform("min") + seconds]

    survey = standing("set_1", 60)
    write_survey(out, survey)
    points = survey[["x", "y"]].drop_duplicates()
    lattice = [(x, y) for x in np.linspace(2.6, 18.1, 4) for y in np.linspace(2.2, 15.3, 4)]
    nearest = [np.hypot(points.x - x, points.y - y).argmin() for x, y in lattice]
    write_survey(out, survey.merge(points.iloc[nearest]), "survey-16")
    still = standing("set_2", 30)
    write_trial(out, "still", still.assign(tag="point-" + still.groupby(["x", "y"]).ngroup().astype(str)))
    walks = [
        read(file, ["time", "anchor", "tag", "rssi", "x", "y"]).assign(tag=file.stem.removesuffix("_all_sensors"))
        for file in sorted((source / "trk").glob("*.mbd"))
    ]
    write_trial(out, "walks", pd.concat(walks))


def uji(source: Path, out: Path, place: str) -> tuple[pd.DataFrame, list[str]]:
    data = source / "UJI_BLE_DB/data"
    beacons = pd.read_csv(data / f"dep/{place}.csv")
    names = [f"beacon-{number}" for number in beacons.id]
    shapes = pd.read_csv(data / f"obs/{place}.csv").groupby("id")
    obstacles = [ring(shapely.MultiPoint(shape[["x", "y"]].values).convex_hull) for _, shape in shapes]
    anchors = [{"id": name, "x": x, "y": y} for name, x, y in zip(names, beacons.x, beacons.y, strict=True)]
    write_site(out, {"name": out.name, "frequency_mhz": 2440}, [{"id": "1", "obstacles": obstacles}], anchors)
    scans = pd.read_csv(data / f"rss/{place}_rss.csv", names=names).replace(100, np.nan)
    scans[["x", "y"]] = pd.read_csv(data / f"rss/{place}_crd.csv", header=None)
    code = pd.read_csv(data / f"rss/{place}_ids.csv", header=None)[0]
    fields = {"phone": code // 10**7, "power": code // 10**6 % 10, "campaign": code // 10**5 % 10}
    return scans.assign(**fields, point=code // 100 % 1000), names


def library(source: Path, out: Path) -> None:
    scans, names = uji(source, out, "lib")
    tested = (scans.campaign == 3) & ~scans.point.isin([1, 17, 18, 34, 35, 51, 52, 68])
    write_survey(out, scans_to_rows(scans[scans.campaign == 2], names, ["phone", "point"]))
    write_trial(out, "still", scans_to_rows(scans[tested], names, ["phone", "point"]))


def sod(source: Path, out: Path, building: str, training: str, testing: str) -> None:
    points = pd.read_excel(source / "Information of pre-installed APs.xlsx", building)
    anchors = [
        {"id": ap[band], "x": round(ap.ECoord, 2), "y": round(ap.NCoord, 2), "floor": str(ap.FloorID)}
        for _, ap in points.iterrows()
        for band in ("Attribute_2.4", "Attribute_5")
        if isinstance(ap[band], str)
    ]
    floors = [{"id": str(level)} for level in sorted(points.FloorID.unique())]
    write_site(out, {"name": out.name, "frequency_mhz": 2440}, floors, anchors)
    names = [anchor["id"] for anchor in anchors]

    def read(name: str) -> pd.DataFrame:
        scans = pd.read_csv(source / building / name).rename(columns={"ECoord": "x", "NCoord": "y", "FloorID": "floor"})
        scans[names] = scans[names].replace(100, np.nan)
        return scans_to_rows(scans, names, ["x", "y", "floor"])

    write_survey(out, read(training))
    write_trial(out, "still", read(testing))


def guelph(source: Path, out: Path) -> None:
    places = {"A": (0, 0), "B": (9.625, 0), "C": (4.812, 2.492)}
    anchors = [{"id": name, "x": x, "y": y} for name, (x, y) in places.items()]
    write_site(out, {"name": "guelph", "frequency_mhz": 2440}, [{"id": "1"}], anchors)

    def read(kind: str) -> pd.DataFrame:
        tables = []
        for _, point in pd.read_excel(source / f"Scenario3/{kind}_Scenario3.xlsx", "Zigbee").iterrows():
            number = int(point.Point)
            file = next((source / "Scenario3/Zigbee" / kind).glob(f"{number}.txt"), None)
            text = (file or source / "Scenario3/Zigbee" / kind / f"T{number}.txt").read_text()
            rows = pd.Series([text]).str.extractall(r"Node (?P<anchor>[ABC]): *(?P<rssi>-\d+)")
            time = number * 600 + rows.groupby("anchor").cumcount() / 2 + 0.25
            tables.append(rows.assign(time=time, tag=f"point-{number}", x=point.x, y=point.y))
        return pd.concat(tables).astype({"rssi": int})

    write_survey(out, read("Database"))
    write_trial(out, "still", read("Tests"))


def write_zone_trial(out: Path, name: str, rows: pd.DataFrame) -> None:
    """Write the readings, and each tag's true zone at the end of every second in which it was heard."""
    rows = rows.sort_values("time", kind="stable")
    rows[READING].round(3).to_csv(out / f"{name}.csv", index=False)
    truth = rows.assign(time=rows.time.astype(int) + 1).groupby(["time", "tag"]).zone.last()
    truth.reset_index().to_csv(out / f"{name}.truth.csv", index=False)


def avl(source: Path, out: Path) -> None:
    places = pd.read_csv(source / "measurement_config.txt")
    anchors = [{"id": a.Label, "x": a.X, "y": a.Y, "z": a.Z} for a in places.itertuples()]
    write_site(out, {"name": "avl", "frequency_mhz": 2440}, [{"id": "1"}], anchors)
    drives = []
    for number, file in enumerate(sorted((source / "Dataset").glob("car_*.csv"))):
        scans = pd.read_csv(file)
        zone = scans.Label.map({0: "outside", 1: "doorway", 2: "bench"})
        scans = scans.assign(time=number * 600 + scans.superframe / 10 + 0.05, tag=file.stem, zone=zone)
        drives.append(scans.melt(["time", "tag", "zone"], list(places.Label), "anchor", "rssi").query("rssi > -100"))
    write_survey(out, pd.concat(drives[:3]))
    write_zone_trial(out, "drives", pd.concat(drives[3:]))


SITES = {
    "avl": avl,
    "tetam": tetam,
    "library": library,
    "hcxy": lambda source, out: sod(source, out, "HCXY", "Training_HCXY_AP_30.csv", "Testing_HCXY_AP.csv"),
    "cetc": lambda source, out: sod(source, out, "CETC331", "Training_CETC331.csv", "Testing_CETC331.csv"),
    "guelph": guelph,
}

if __name__ == "__main__":
    SITES[sys.argv[1]](Path(sys.argv[2]), Path(sys.argv[3]))
