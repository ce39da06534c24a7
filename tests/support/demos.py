"""What the demo must print and leave behind."""

import io
import re

from PIL import Image

from rayfix import load_model
from rayfix.fixes import write_fixes
from rayfix.log.exporting import export_fixes


def printed_error_m(printed):
    return float(re.search(r"Mean error \(simulated\): ([\d.]+) m", printed)[1])


def assert_ran_natively_and_logged_what_locate_gives(folder, printed, said):
    assert "virtual MicroPython gateway" in printed and "native C (zig cc)" in said
    errors_m = [float(error) for error in re.findall(r"(?:start|min) +([\d.]+) m", printed)]
    assert errors_m[-1] == printed_error_m(printed) < 0.75 * errors_m[0]
    assert load_model(folder / "model.rayfix").survey_digest is None
    logged, located = io.StringIO(), io.StringIO()
    export_fixes(folder / "demo.db", logged)
    write_fixes(load_model(folder / "model.rayfix").fixes(folder / "walks.csv"), located)
    assert logged.getvalue() == located.getvalue()
    with Image.open(folder / "tracks.png") as picture:
        assert picture.width > 1000
