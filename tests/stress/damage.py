"""Open and use many damaged copies of the saved models: python damage.py FOLDER SCRATCH_FILE"""

import json
import runpy
import sys
import warnings
from pathlib import Path

import numpy as np
import safetensors.numpy

import echofold as ef
from echofold.io.model_files import _checksum


def changed(a, rng):
    options = a[:-1], a[..., :-1], np.concatenate([a, a]), a.T, a[:0], a[::-1], a[None]
    options += (*(a.astype(dtype) for dtype in ("f4", "i1", "i4")), a + 1, a - 1, a * 10**6)
    return np.ascontiguousarray(options[rng.integers(len(options))])


def whole_numbers(node):
    for key, item in node.items() if isinstance(node, dict) else enumerate(node):
        if isinstance(item, dict | list):
            yield from whole_numbers(item)
        elif isinstance(item, int):
            yield node, key


def damage(source, target, rng):
    with safetensors.safe_open(source, "numpy") as file:
        arrays, metadata = safetensors.numpy.load_file(source), file.metadata()
    tree = json.loads(metadata["model"])
    if rng.random() < 0.7:
        name = rng.choice(sorted(arrays))
        arrays[name] = changed(arrays[name], rng)
    else:
        places = list(whole_numbers(tree["fitted"] if metadata["version"] == "1" else tree[1]))
        node, key = places[rng.integers(len(places))]
        node[key] = [0, -2, node[key] + 1, node[key] + 0.5, 999, None][rng.integers(6)]
    text = json.dumps(tree)
    metadata |= {"model": text, "checksum": _checksum(text, arrays)}
    safetensors.numpy.save_file(arrays, target, metadata)


def use(model, data):
    calls = dict.fromkeys(["predict", "update", "transform"], data) | {"predict_proba": [data]}
    for method, argument in ({"forecast": 20} | calls).items():
        try:
            getattr(model, method)(argument)
        except Exception as error:
            if str(error) == "index is out of bounds":  # Numba's words.
                raise


def width_of(model, name):
    if name == "driven":
        return 2
    return np.size(model.forecast(1)) if isinstance(model, ef.Model) else 1


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    rng, scratch, refused, opened = np.random.default_rng(0), sys.argv[2], 0, 0
    drifting = runpy.run_path(Path(sys.argv[1], "make.py"))["drifting"]
    for path in sorted(Path(sys.argv[1]).glob("format-?/*.safetensors")):
        physics = drifting if path.stem == "physics" else None
        data = rng.random((150, width_of(ef.load(path, physics), path.stem)))
        for _ in range(60):
            damage(path, scratch, rng)
            try:
                use(ef.load(scratch, physics), data)
                opened += 1
            except ef.ModelFileError:
                refused += 1
            except ef.SettingError:  # The damage hit what it recognises its function by.
                assert physics
                refused += 1
    print(refused, opened)
