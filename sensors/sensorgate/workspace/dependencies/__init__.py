"""Which projects need which others, as their manifests say."""

from collections import defaultdict
from collections.abc import Container, Iterator

from sensorgate.basics import paths
from sensorgate.workspace.dependencies import npm, python, typescript
from sensorgate.workspace.dependencies.manifest import ManifestCache, ProjectManifest
from sensorgate.workspace.tree import Tree

_READERS = {"package.json": npm.read, "pyproject.toml": python.read}


def discover(tree: Tree) -> tuple[dict[str, tuple[str, ...]], list[str]]:
    """`Capture.needs`, and notices of the manifests that could not be read.

    A need that either the tree or the base states counts, so that a deleted or renamed package still leads
    to those that needed it. A tsconfig needs each file that it extends, and not that file's whole folder.
    """
    shelf = ManifestCache(tree, (*_READERS, *typescript.NAMES))
    needs: dict[str, set[str]] = defaultdict(set)
    packages = {}
    for name, read in _READERS.items():
        manifests = [manifest for path in shelf.named(name) for manifest in shelf.read(path, read)]
        packages[name] = _providers(manifests)
        for folder, needed in _resolved(manifests, packages[name]):
            needs[folder].add(needed)
    for folder, needed in (*typescript.needs(shelf, packages["package.json"]), *typescript.imported_data(tree, shelf)):
        needs[folder].add(needed)
    found = {folder: tuple(sorted(needed - {folder})) for folder, needed in sorted(needs.items())}
    return {folder: needed for folder, needed in found.items() if needed}, shelf.notices()


def _providers(manifests: list[ProjectManifest]) -> dict[str, set[str]]:
    providers = defaultdict(set)
    for manifest in manifests:
        for name, folder in manifest.provides.items():
            providers[name].add(folder)
    return dict(providers)


def _resolved(manifests: list[ProjectManifest], providers: dict[str, set[str]]) -> Iterator[tuple[str, str]]:
    """Where several folders offer one name, those of the same workspace are meant; failing that, any may be."""
    folders = {manifest.folder for manifest in manifests}
    roots = {manifest.folder for manifest in manifests if manifest.has_members}
    near = defaultdict(set)
    for name, offers in providers.items():
        for folder in offers:
            near[_around(folder, roots), name].add(folder)
    for manifest in manifests:
        own, root = manifest.folder, _around(manifest.folder, roots)
        for name in manifest.names:
            yield from ((own, folder) for folder in near.get((root, name)) or providers.get(name, set()))
        for path in manifest.folders:
            # A path into a package, such as to its `dist`, is a need of that package.
            package = _around(path, folders)
            yield own, path if paths.within(own, package) else package


def _around(folder: str, among: Container[str]) -> str:
    return paths.owner(paths.join(folder, "."), among)
