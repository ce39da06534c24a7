"""Train a network that fits the board."""

from dataclasses import replace
from itertools import islice, pairwise

import numpy as np
import shapely
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPRegressor

from rayfix.methods.base import RADIUS, Progress
from rayfix.methods.following.borders import Borders
from rayfix.methods.following.inputs import Inputs
from rayfix.methods.following.listening import Listener
from rayfix.methods.following.training import train_network
from rayfix.methods.mlp.follower import MlpFollower
from rayfix.methods.mlp.locator import SLACK, SMOOTHING_S, Mlp
from rayfix.methods.options import Options
from rayfix.methods.radiomap.budget import TooLarge, memory_used
from rayfix.methods.radiomap.errors import expected_errors
from rayfix.methods.radiomap.fitting import Fitted
from rayfix.methods.radiomap.holding_out import covering, unseen_tracks
from rayfix.methods.radiomap.map import RadioMap
from rayfix.methods.radiomap.rehearsal import Tracks, errors_m, play, simulate, simulate_outside
from rayfix.methods.radiomap.study import Study
from rayfix.methods.radiomap.zones import polygon_zones
from rayfix.site.schema import Site
from rayfix.site.stream import NOT_HEARD
from rayfix.text import counted
from rayfix_codegen.mlp.network import Network
from rayfix_codegen.storage import Array

HIDDEN_UNITS = ((64, 32), (48, 24), (32, 24), (32, 16), (24, 16), (16, 16))
TRACK_PERIODS = 12
TRACKS_PER_CELL = 12
TRACKS = (1200, 10_000)
SCHEDULE = ((1e-2, 16), (3e-3, 8), (5e-4, 3))
"""Learning rates, and the epochs at each."""
DEAF_ANCHORS = 0.04
"""In training, this share of the anchors hears nothing of a track. Half of those are known to be down."""
POCKETED = 0.35
POCKET_DB = 22
"""That share of the tags is weaker by up to this much."""
OUTSIDE_TRACKS = 0.15
"""This many more tracks are of tags outside."""
OUTSIDE_SCORES = (-1.15, 0.85)
"""What the last output should be for a tag inside, and for one outside. In doubt, it is inside."""
BORDER_M = 1.8
BORDER_SHARE = 1.4
"""Targets are moved this far in from a zone's border, or by this share of its area over its perimeter if less."""
JUDGED_FOLDS = 2
"""Each needs a network of its own."""
COVERED = 0.9
TYPICAL_ROWS = 400


def fit_mlp(study: Study, options: Options, progress: Progress) -> Mlp:
    progress("Fitting the radio map", 0.0)
    blank, rng = study.blank_map(study.finest_cell_m), study.random()
    for units in HIDDEN_UNITS:
        if _fits(_blank(blank, study.site.period, units, rng), study, options):
            fitted = study.fitted(study.finest_cell_m)
            progress("Training the network", 0.2)
            if _fits(model := _trained(fitted.plausible, study.site, units, rng), study, options):
                break
    else:
        raise TooLarge(
            f"a network for {counted(len(study.site.anchors), 'anchor')} and {counted(options.tags, 'tag')} "
            f"doesn't fit a {options.device.name}: train for fewer --tags, or for a larger --board"
        )
    progress("Judging the network", 0.6)
    held_out = list(islice(unseen_tracks(study, fitted, options.folds, study.random()), JUDGED_FOLDS))
    model, tried = _calibrated(replace(model, map=fitted.map), study.site, fitted, units, held_out, rng)
    expected = expected_errors(model, fitted, study.coverage, tried, rng)
    chosen = (
        f"Chose a {'-'.join(map(str, model.network.shape))} network, for {counted(options.tags, 'tag')} "
        f"on a {options.device.name}."
    )
    return Mlp(
        model=model,
        borders=Borders.of(study.site, SLACK),
        expected_error_m=expected.mean_m,
        cell_error_m=expected.cell_m,
        notes=(chosen, *study.notes(fitted)),
        learnt_from_traffic=fitted.from_links,
    )


def _fits(model: MlpFollower, study: Study, options: Options) -> bool:
    return memory_used(Mlp(model=model, borders=Borders.of(study.site, SLACK)).lower((0, 0)), study.site, options) <= 1


def _blank(radio_map: RadioMap, period_s: float, units: tuple[int, int], rng: np.random.Generator) -> MlpFollower:
    """Return an untrained network, whose size can be measured."""
    inputs = _inputs(radio_map)
    shape = inputs.size, *units, 3 + len(np.unique(radio_map.grid.floor)) + bool(radio_map.outside)
    network = Network(tuple(map(rng.standard_normal, pairwise(shape))), tuple(map(np.zeros, shape[1:])), "relu")
    return MlpFollower(radio_map, period_s, inputs, network, rng.standard_normal((20, shape[0])), (0.0, 1.0))


def _inputs(radio_map: RadioMap) -> Inputs:
    noise = radio_map.noise
    faintest_dbm = round(max(noise.threshold_dbm - 3 * noise.softness_db, radio_map.dbm.min() - 10, NOT_HEARD + 1))
    return Inputs(np.maximum(radio_map.dbm, faintest_dbm).mean(axis=0).round(), faintest_dbm, rows=(1, 2))


def _trained(radio_map: RadioMap, site: Site, units: tuple[int, int], rng: np.random.Generator) -> MlpFollower:
    period_s = site.period
    inputs, tags = _inputs(radio_map), int(np.clip(TRACKS_PER_CELL * len(radio_map.grid), *TRACKS))
    parts = [simulate(radio_map, period_s, TRACK_PERIODS, tags, rng)]
    if radio_map.outside:
        parts.append(simulate_outside(radio_map, TRACK_PERIODS, round(OUTSIDE_TRACKS * tags), rng))
    examples = np.vstack([_examples(radio_map.listener(period_s), inputs, tracks, rng) for tracks in parts])
    truth = np.vstack([tracks.truth.reshape(-1, 3) for tracks in parts])
    inside = np.arange(len(truth)) < TRACK_PERIODS * tags
    middle_m, size_m = truth[:, :2].mean(axis=0), truth[:, :2].std(axis=0).max() + 0.1
    on_floor = truth[:, [2]] == np.unique(radio_map.grid.floor)
    targets, scales = (
        [(_off_borders(site, truth) - middle_m) / size_m, on_floor],
        [size_m, size_m, *np.ones(on_floor.shape[1])],
    )
    offsets = np.pad(middle_m, (0, on_floor.shape[1]))
    if radio_map.outside:
        targets.append(~inside[:, None])
        scales, offsets = [*scales, np.ptp(OUTSIDE_SCORES)], np.append(offsets, OUTSIDE_SCORES[0])
    mlp = MLPRegressor(hidden_layer_sizes=units, random_state=int(rng.integers(2**31)))
    network = train_network(mlp, examples, np.hstack(targets).astype(np.float32), SCHEDULE)
    network = network.rescaled(output_scale=scales, output_offset=offsets)
    network, mean_m = _with_error_output(network, examples[inside], truth[inside])
    typical_inputs = rng.choice(examples, TYPICAL_ROWS)
    return MlpFollower(radio_map, period_s, inputs, network, typical_inputs, (0.6 * mean_m, 3 * mean_m))


def _off_borders(site: Site, places: Array) -> Array:
    """Return x and y, moved in from their zone's border: a small error across it costs more than a large one within."""
    xy, zones = places[:, :2].copy(), polygon_zones(site, places[:, :2], places[:, 2])
    for index in np.unique(zones[zones >= 0]):
        polygon = shapely.make_valid(shapely.Polygon(site.zones[index].polygon))
        inner = polygon.buffer(-min(BORDER_M, BORDER_SHARE * polygon.area / polygon.length))
        if not inner.is_empty:
            xy[zones == index] = shapely.get_coordinates(
                shapely.shortest_line(inner, shapely.points(xy[zones == index]))
            )[::2]
    return xy


def _examples(listener: Listener, inputs: Inputs, tracks: Tracks, rng: np.random.Generator) -> Array:
    luck = rng.random(tracks.levels.shape[1:])
    up = np.broadcast_to(luck >= DEAF_ANCHORS / 2, tracks.levels.shape)
    loss_db = rng.integers(POCKET_DB, size=(len(luck), 1)) * (rng.random((len(luck), 1)) < POCKETED)
    unheard = (luck < DEAF_ANCHORS) | (tracks.levels - loss_db < inputs.faintest_dbm)
    periods = listener.without_holding().replay(np.where(unheard, NOT_HEARD, tracks.levels - loss_db), up)
    examples = np.array([inputs.of(listener, heard) for heard in periods], np.float32)
    # In use, the outputs are averaged. A network that learnt from single periods would hedge against that noise.
    for period in range(1, len(examples)):
        kept = 1 - max(listener.period_s / (listener.period_s + SMOOTHING_S), 1 / (period + 1))
        examples[period] += kept * (examples[period - 1] - examples[period])
    return examples.reshape(-1, inputs.size)


def _with_error_output(network: Network, inputs: Array, truth: Array) -> tuple[Network, float]:
    """Add, as the third output, the best linear guess of the error from the last hidden layer. Give its mean too."""
    *_, hidden, outputs = network.sums(inputs)
    error_m = errors_m(outputs, truth)
    guess = Ridge(alpha=len(inputs) * 1e-3 * hidden.var()).fit(np.maximum(hidden, 0), error_m)
    weights = (*network.weights[:-1], np.insert(network.weights[-1], 2, guess.coef_, axis=1))
    biases = (*network.biases[:-1], np.insert(network.biases[-1], 2, guess.intercept_))
    return replace(network, weights=weights, biases=biases), float(error_m.mean())


def _calibrated(
    model: MlpFollower,
    site: Site,
    fitted: Fitted,
    units: tuple[int, int],
    held_out: list[tuple[RadioMap, Tracks]],
    rng: np.random.Generator,
) -> tuple[MlpFollower, Array]:
    """Scale the guess of the error into a radius. Also return the held-out fixes, as `_tried` does."""
    _, simulated_scales = _tried([(model, simulate(fitted.plausible, model.period_s, 30, 300, rng))])
    tried, held_out_scales = np.zeros((0, 4)), None
    if held_out:
        tried, held_out_scales = _tried([(_trained(own, site, units, rng), tracks) for own, tracks in held_out])
    scale = covering(simulated_scales, held_out_scales, COVERED)
    network = model.network.rescaled(output_scale=np.insert(np.ones(model.network.shape[-1] - 1), 2, scale))
    low_m, high_m = model.radius_range_m
    model = replace(model, network=network, radius_range_m=(scale * low_m, scale * high_m))
    return model, tried


def _tried(parts: list[tuple[MlpFollower, Tracks]]) -> tuple[Array, Array]:
    """Return rows of the true x, y and floor and the error, and how many times its guess each error was."""
    estimates, truth = map(np.vstack, zip(*(play(model, tracks) for model, tracks in parts), strict=True))
    error_m = errors_m(estimates, truth)
    return np.column_stack([truth, error_m]), error_m / estimates[:, RADIUS]
