"""Which room each anchor is in, and the model that needs no more than that."""

from copy import copy

import numpy as np

from rayfix.methods.options import Options
from rayfix.methods.radiomap.budget import TooLarge, memory_used
from rayfix.methods.radiomap.study import Study
from rayfix.methods.radiomap.zones import polygon_zones
from rayfix.methods.rooms.nearest import NearestRoom, Scoring
from rayfix.site.samples import Samples
from rayfix.site.schema import Site
from rayfix.site.stream import NOT_HEARD
from rayfix.text import counted
from rayfix_codegen.storage import Array

ENOUGH_ANCHORS = 3
"""A new tag gets its room at once if this many hear it, or half of all."""


def anchor_rooms(site: Site) -> Array:
    """Return the zone that each anchor names, or else the polygon that holds it, or -1."""
    named = site.anchor_zones()
    drawn = polygon_zones(site, site.anchor_positions()[:, :2], site.anchor_floors())
    return np.where(named >= 0, named, drawn)


def rooms_beat_positions(site: Site) -> bool:
    """Say whether, with no survey, positions would ignore most anchors, or miss a room while rooms use as many."""
    has_room, placed = anchor_rooms(site) >= 0, _are_placed(site)
    if rooms_off_the_map(site):
        return bool(has_room.sum() >= placed.sum())
    return bool((has_room & ~placed).sum() > placed.sum())


def rooms_off_the_map(site: Site) -> list[str]:
    """Return the rooms that have anchors, but neither a polygon nor an anchor with a position."""
    named = site.anchor_zones()
    zones = (site.zones[index] for index in np.setdiff1d(named, [-1, *named[_are_placed(site)]]))
    return [zone.name for zone in zones if not zone.polygon]


def _are_placed(site: Site) -> Array:
    return np.array([anchor.x is not None for anchor in site.anchors])


def room_labels(site: Site, zones: Array) -> Array:
    """Return rows of a floor and a zone. No room, which is -1, is put on the floor of the first room."""
    first = zones[zones >= 0][0]
    return np.array([(site.floor_index(site.zones[zone if zone >= 0 else first].floor), zone) for zone in zones])


def with_anchors_rooms(study: Study) -> Study:
    """Let a room that nothing else gives a shape have the cells that are nearest to its anchors."""
    site, xy = study.site, study.site.anchor_positions()[:, :2]
    floor = site.anchor_floors()
    if study.samples is not None:  # one with no position stands where the survey heard it best
        loudest = study.samples[study.samples.rssi.argmax(axis=0)]
        guessed = np.isnan(xy[:, 0]) & (loudest.rssi.diagonal() != NOT_HEARD) & (loudest.floor == floor)
        xy = np.where(guessed[:, None], loudest.xy, xy)
    shapeless = [index for index, zone in enumerate(site.zones) if not zone.polygon]
    zone, zeros = np.where(np.isin(site.anchor_zones(), shapeless), site.anchor_zones(), -1), np.zeros(len(xy), int)
    silent = np.full((len(xy), len(xy)), NOT_HEARD, np.int8)
    points = Samples(silent, xy, floor, zone, zeros, zeros, zeros, zeros, silent[:, : len(site.move_times)])
    points = points[points.placed]
    named = points[:0] if study.labelled is None else study.labelled[study.labelled.zone >= 0]
    if np.isin(points.zone, [-1, *named.zone]).all():
        return study
    study = copy(study)
    study.labelled = Samples.joined(named, points)
    return study


def fit_nearest_room(site: Site, options: Options) -> NearestRoom:
    """Return the model that goes by the anchors' rooms alone. Some anchor must name its zone."""
    zones = anchor_rooms(site)
    rooms = np.unique(zones[zones >= 0])
    notes = [
        f"Chose the nearest of {counted(len(rooms), 'room')}, by their anchors: its fixes have a zone and no x and y.",
        "A minute's survey of each room that it gets wrong will improve it.",
    ]
    if _are_placed(site).any():
        unplaced = [anchor.id for anchor in site.anchors if anchor.zone and anchor.x is None]
        notes.append(f"For positions, give these anchors x and y too: {', '.join(unplaced)}.")
    if roomless := [anchor for anchor, zone in zip(site.anchor_ids, zones, strict=True) if zone < 0]:
        notes.append(f"The model ignores the anchors that name no zone: {', '.join(roomless)}.")
    if missing := [name for index, name in enumerate(site.zone_names) if index not in rooms]:
        notes.append(f"A room with no anchor is found only once it is surveyed: {', '.join(missing)}.")
    nearest = NearestRoom(
        period_s=site.period,
        enough_levels=min((len(zones) - len(roomless) + 1) // 2, ENOUGH_ANCHORS),
        scoring=Scoring(zones),
        labels=room_labels(site, rooms),
        notes=tuple(notes),
    )
    if memory_used(nearest.lower((0, 0)), site, options) > 1:
        raise too_large(options)
    return nearest


def too_large(options: Options) -> TooLarge:
    return TooLarge(f"these rooms are too much for a {options.device.name}: train for fewer --tags or a larger --board")
