"""List a surveyed room in site.toml, where alert rules can use it, for as long as the survey has it."""

from contextlib import suppress
from pathlib import Path

from rayfix.site.changes import Change
from rayfix.site.loading import load_site
from rayfix.site.names import Names
from rayfix.site.schema import Site, Zone
from rayfix.site.steps import HasDependents, edit_site, undo_step
from rayfix.site.transaction import locked
from rayfix.site.undo_history import latest_step, read_steps


def list_room(folder: Path, room: Zone) -> str:
    """Return the room's name as the site spells it: "kitchen" and "Kitchen" are one room."""
    with locked(folder):
        names = load_site(folder).zone_names
        if (index := Names(names).index(room.name)) >= 0:
            return names[index]
        edit_site(folder, lambda site: site.model_copy(update={"zones": (*site.zones, room)}))
    return room.name


def unlist_room(folder: Path, name: str) -> None:
    """Remove a room that `list_room` added, unless it has since been drawn, or a reading or a rule needs it."""

    def without(site: Site) -> Site:
        return site.model_copy(
            update={"zones": tuple(zone for zone in site.zones if zone.name != name or zone.polygon)}
        )

    with locked(folder), suppress(HasDependents):
        site = load_site(folder)
        addition = Change(without(site), site).describe()
        additions = [step for step in read_steps(folder) if step.label == addition]
        if not additions or without(site) == site:
            return
        if latest_step(folder) == additions[-1]:
            undo_step(folder, "ask")
        else:
            edit_site(folder, without, dependents="ask")
