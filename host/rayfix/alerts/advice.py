"""Rules that are valid, but can't do all that they say."""

from collections.abc import Collection

from rayfix.site.schema import Site


def blind_spot(site: Site, model_zones: Collection[str] | None) -> str | None:
    """Name one thing that a rule asks for and can't get. `model_zones` is None while no model runs."""
    for rule in (rule for rule in site.alerts if rule.enabled):
        tags = [tag for tag in site.tags if rule.watches(tag)] if rule.home else []
        homes = [tag.home for tag in tags if tag.home]
        if rule.home and not homes:
            return (
                "An alert rule about home zones can't fire: none of its tags has one. Give them one under Site, Tags."
            )
        if (rule.tags or rule.groups) and (lacking := [tag.name or tag.id for tag in tags if not tag.home]):
            return f"An alert rule about home zones skips {lacking[0]}, who has none. Give one under Site, Tags."
        if rule.outside and not any(floor.outline for floor in site.floors):
            return "Alerts about the outside can't fire: no floor has an outline. Trace one, and train again."
        for zone in *rule.zone_names, *homes:
            if model_zones is not None and zone not in model_zones:
                return (
                    f"Alerts about {zone} can't fire: the model has no such zone. Draw or survey it, and train again."
                )
    return None
