"""What release 920d907 wrote and offered, and comparisons that let a later release add to it."""

import json
import re

from .paths import CHECKOUT

DATA = CHECKOUT / "tests/data/release-920d907"
# An event has this key only if its worker was growing at that moment.
BY_CHANCE = re.compile(r"(^|events)\[]\.growth_per_minute|MEMGOV_GROWTH_PER_MINUTE")


def stored(name):
    """A JSON file of the release, or the list of objects in a .jsonl file."""
    text = (DATA / name).read_text()
    return list(map(json.loads, text.splitlines())) if name.endswith(".jsonl") else json.loads(text)


def without_additions(new, old):
    """`new` without the keys that `old` lacks, at any depth."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: without_additions(new[key], old[key]) for key in old if key in new}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(without_additions, new, old))
    return new


def key_types(value, path=""):
    """The path and type of each value in a document. A null may stand for any number."""
    if isinstance(value, dict):
        return {found for key, item in value.items() for found in key_types(item, f"{path}.{key}")}
    if isinstance(value, list):
        return {f"{path}: list"}.union(*(key_types(item, f"{path}[]") for item in value))
    return {f"{path}: {type(value).__name__ if isinstance(value, str | bool) else 'number'}"}


def lost_keys(new, old):
    """The keys of `old` that `new` lacks, or has with another type."""
    return sorted(key for key in key_types(old) - key_types(new) if not BY_CHANCE.search(key))
