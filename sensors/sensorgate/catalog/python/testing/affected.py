"""From a record of what each test ran, and what has changed since, to the tests whose passes still stand."""

from collections import defaultdict
from collections.abc import Mapping

from sensorgate.basics.serialization import Value
from sensorgate.catalog.python.testing.outline import Function, Outline
from sensorgate.catalog.python.testing.records import MODULE, OUTSIDE, TEXT, Reach, Test, Unit


class Edits(Value, frozen=True):
    files: frozenset[str]
    units: frozenset[Unit]
    untraceable: str | None
    """A file whose change could matter to any test."""


def edits_since(reach: Reach, touched: Mapping[str, Outline | None]) -> Edits:
    """`touched` has each file whose stamp differs from the record's, with its outline if it is a module."""
    files, units, untraceable = set(), set(), None
    for path, new in touched.items():
        old = reach.outlines.get(path)
        if old and new and old.text == new.text:
            continue
        files.add(path)
        if not (old and new and old.skeleton == new.skeleton):
            untraceable = path
        if old and new:
            before, after = ({name: one.digest for name, one in each.functions.items()} for each in (old, new))
            units |= {(path, name) for name, _ in before.items() ^ after.items()} | {(path, TEXT)}
    return Edits(frozenset(files), frozenset(units), untraceable)


def reusable(reach: Reach, edits: Edits, outlines: Mapping[str, Outline]) -> set[Test]:
    """`outlines` are those of the tree as it is now."""
    if edits.untraceable:
        return set()
    changed = {number for number, unit in enumerate(reach.units) if unit in edits.units or unit == OUTSIDE}
    if not changed.isdisjoint(reach.loading):
        return set()
    holders = [found for number in _with_callers(reach, changed) for found in _versions(reach, number, outlines)]
    if any(function.memoized for function in holders):
        return set()
    # A result that one test computed and stored is used by later tests, which never run the function that made it.
    kept = {name for function in holders for name in function.keeps}
    for number, (path, name) in enumerate(reach.units):
        reads_kept = any(not kept.isdisjoint(function.mentions) for function in _versions(reach, number, {}))
        if reads_kept or (name == MODULE and path in edits.files):
            changed.add(number)
    if not changed.isdisjoint(reach.shared):
        return set()
    return {(file, name) for file, name, ran in reach.tests if file not in edits.files and changed.isdisjoint(ran)}


def _with_callers(reach: Reach, numbers: set[int]) -> set[int]:
    """These units and whatever led to them, which can only be what ran in the same tests."""
    runs = (*(ran for _, _, ran in reach.tests), *reach.other_runs)
    alongside = set(reach.shared).union(*(ran for ran in runs if not numbers.isdisjoint(ran)))
    callers = defaultdict(list)
    for callee, caller in reach.calls:
        if caller in alongside:
            callers[callee].append(caller)
    found, waiting = set(numbers), list(numbers)
    while waiting:
        fresh = set(callers[waiting.pop()]) - found
        found |= fresh
        waiting += fresh
    return found


def _versions(reach: Reach, number: int, outlines: Mapping[str, Outline]) -> list[Function]:
    path, name = reach.units[number]
    modules = (reach.outlines.get(path), outlines.get(path))
    return [module.functions[name] for module in modules if module and name in module.functions]
