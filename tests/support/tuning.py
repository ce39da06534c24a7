"""Search for a tracker's settings once for the same map and tracks.

The search is most of training, and many tests train on the same sites. Commands still do their own.
"""

import pickle
from dataclasses import astuple, replace

import joblib

from rayfix.files import replacing
from rayfix.methods.tracker.tuning import _best as search


def search_once(folder, model, choices, rehearsals, progress):
    parts = [[(astuple(radio_map), astuple(tracks)) for radio_map, tracks in one] for one in rehearsals]
    path = folder / joblib.hash((astuple(model), choices, parts))  # their fields, and not what they have cached
    if not path.exists():
        settings = search(model, choices, rehearsals, progress).settings
        with replacing(path) as draft:
            draft.write_bytes(pickle.dumps(settings))
    return replace(model, settings=pickle.loads(path.read_bytes()))
