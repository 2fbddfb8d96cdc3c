"""The lists that an item is entered in. Each is one partition of the `by-feed` index, so no filter needs a scan."""

from collections.abc import Iterator, Mapping

from sensorgate.basics.names import NO_REPOSITORY
from sensorgate.model.round_key import Origin, OriginFilter
from sensorgate.store.aws.table import key_in, plain

Facets = Mapping[str, str]

_NARROWEST_FIRST = ("commit", "branch", "sensor", "stage", "result")


def facets(origin: Origin | OriginFilter, **others: str | None) -> dict[str, str]:
    """What a list can be filtered by, in the form in which keys hold it."""
    named = {name: getattr(origin, name) for name in OriginFilter.__struct_fields__} | others
    return {name: plain(str(value)) for name, value in named.items() if value is not None}


def holding(kind: str, has: Facets) -> Iterator[str]:
    """Every feed for something with these facets, apart from the table's own indexes over all repositories."""
    repository = has.get("repository")
    if repository:
        yield key_in(repository, kind, "all")
        yield from (_feed(repository, kind, name, has) for name in _NARROWEST_FIRST if name in has)
    yield from (_feed(None, kind, name, has) for name in ("commit", "branch") if name in has)


def narrowest(kind: str, wanted: Facets) -> tuple[str, str]:
    """The index's attribute, and its value, for the shortest list that has all that is wanted."""
    name = next((name for name in _NARROWEST_FIRST if name in wanted), None)
    repository = None if wanted.get("repository") == NO_REPOSITORY else wanted.get("repository")
    if name is None:
        return "feed", key_in(repository, kind, "all") if repository else kind
    if repository or name in ("commit", "branch"):
        return "feed", _feed(repository, kind, name, wanted)
    return name, wanted[name]


def _feed(repository: str | None, kind: str, name: str, values: Facets) -> str:
    return key_in(repository, kind, name, values[name])
