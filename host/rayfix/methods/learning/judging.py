"""Whether one map is better than another, going by traffic that neither has seen."""

from dataclasses import replace

from rayfix.methods.learning.tally import Tally
from rayfix.methods.learning.traffic import Traffic
from rayfix.methods.radiomap.map import RadioMap
from rayfix.site.schema import Site

HELD_OUT = 4
"""One stretch in this many judges what the others taught."""


def is_better(site: Site, new: RadioMap, old: RadioMap, judges: Traffic) -> bool:
    new = replace(old, dbm=new.dbm) if len(new.grid) == len(old.grid) else new
    before, after = (Tally.of(site, own, judges).surprise.sum() for own in (old, new))
    return bool(after < before)
