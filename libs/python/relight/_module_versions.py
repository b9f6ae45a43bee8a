"""Makes workers run the version of each user module that the driver has.

A module's file says little about that: it may have been edited since the import, and the driver may
or may not have reloaded it. So an import hook records the code that each module ran. The driver
sends a list of these versions with the jobs, and in workers the same hook follows that list. It
fetches a module's code only if a task imports the module and finds another file than the driver
did, so a module that only the driver uses, which may hold secrets, stays there.
Installed modules are left to the executor, unless the driver reloads one.
"""

import importlib
import marshal
import os
import sys
import time
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType, ModuleType
from typing import NamedTuple

from relight import _native
from relight.taskcontext import current_task

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
#: These travel with every application, so they are the same everywhere.
_BUNDLED = ("relight", "cloudpickle")
#: A longer list of versions is a blob. A shorter one travels with each node, and saves every
#: executor a connection to the driver.
_MAX_INLINE_BYTES = 512


class Version(NamedTuple):
    path: str
    #: The digest of the file when the module ran.
    source: int
    #: How often the module had run before. A reload counts even if the file is the same, since the
    #: module may read other files.
    reloads: int
    code: CodeType


class _Listed(NamedTuple):
    """A Version as workers get it, with the id of a blob in place of the code."""

    path: str
    source: int
    reloads: int
    code: bytes


#: What this process has imported through the hook, or has been seen to have without it.
_imported: dict[str, tuple[ModuleType, Version]] = {}
#: In a worker: the driver's modules, and the Snapshot.listing that they are from.
_of_driver: dict[str, _Listed] = {}
_adopted_listing: bytes | None = None


def is_site_path(path: str) -> bool:
    """Whether it is where a package manager installs."""
    return "/site-packages/" in path + "/" or "/dist-packages/" in path + "/"


def is_standard_path(path: str) -> bool:
    return (path + os.sep).startswith(_STANDARD_LIBRARY) and not is_site_path(path)


def _package_of(name: str) -> str:
    return name.partition(".")[0]


def _source_path(spec: ModuleSpec | None) -> str | None:
    """The file of a module whose version can be recorded."""
    if spec is None or type(spec.loader) is not SourceFileLoader:
        return None
    path = spec.loader.path
    return None if _package_of(spec.name) in _BUNDLED or is_standard_path(path) else path


def _source_digest(path: str) -> int:
    try:
        with open(path, "rb") as file:
            return _native.digest(file.read())
    except OSError:
        return 0


def _next_version(name: str, path: str, code: CodeType) -> Version:
    reloads = _imported[name][1].reloads + 1 if name in _imported else 0
    return Version(path, _source_digest(path), reloads, code)


def _drivers_version(name: str, path: str) -> _Listed | None:
    """What a worker must run for the module that it has found at `path`, unless that is free."""
    listed = _of_driver.get(name)
    return None if listed and is_site_path(path) and path != listed.path else listed


class _RecordingLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        listed = _drivers_version(self.name, self.path)
        if listed and listed.source != _source_digest(self.path):
            code = marshal.loads(current_task().blob(listed.code))
        else:
            code = self.get_code(self.name)
        if listed:
            version = Version(self.path, listed.source, listed.reloads, code)
        else:
            version = _next_version(self.name, self.path, code)
        exec(code, vars(module))
        _imported[self.name] = module, version


class _Hook:
    """A finder that finds what those behind it would, and gives user modules a _RecordingLoader."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        behind = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (it.find_spec(name, path, target) for it in behind if hasattr(it, "find_spec"))
        spec = next(filter(None, specs), None)
        if spec and (source := _source_path(spec)):
            is_replaced = target is not None or name in _imported or name in _of_driver
            if is_replaced or not is_site_path(source):
                spec.loader = _RecordingLoader(name, source)
        return spec


_hook = _Hook()


def code_on_disk(name: str, path: str) -> CodeType | None:
    """What importing the file would run now. None if it is gone, or does not compile."""
    try:
        return SourceFileLoader(name, path).get_code(name)
    except (OSError, SyntaxError, ValueError):
        return None


def _record_unhooked() -> None:
    """Modules that were imported before the hook or around it, as with spec_from_file_location,
    are taken to match their files."""
    recorded = current_versions()
    for name, module in sys.modules.copy().items():
        spec = vars(module).get("__spec__") if type(module) is ModuleType else None
        if not spec or name in recorded or spec.name != name:
            continue
        path = _source_path(spec)
        if path and not is_site_path(path) and (code := code_on_disk(name, path)):
            _imported[name] = module, _next_version(name, path, code)


def start_recording() -> None:
    """Installs the hook."""
    if _hook in sys.meta_path:
        return
    _record_unhooked()
    place = sys.meta_path.index(PathFinder) if PathFinder in sys.meta_path else 0
    sys.meta_path.insert(place, _hook)


def current_versions() -> dict[str, Version]:
    """Of the recorded modules that are still in sys.modules."""
    loaded = sys.modules
    return {name: it[1] for name, it in _imported.copy().items() if loaded.get(name) is it[0]}


class Snapshot:
    """The driver's versions at one time.

    A running job may be replanned with any later snapshot, so each keeps the next one alive.
    """

    def __init__(self) -> None:
        self.versions: dict[str, Version] = {}
        #: For adopt(): the marshalled versions, or the marshalled id of a blob that has those.
        self.listing: bytes | None = None
        self.next: Snapshot | None = None
        self._code: dict[str, _native.Blob] = {}
        self._list: _native.Blob | None = None

    def advance(self, versions: dict[str, Version], session: _native.Session) -> "Snapshot":
        """Makes the next snapshot, which shares with this one the code that has not changed."""
        made, listed = Snapshot(), {}
        for name, version in versions.items():
            is_same = self.versions.get(name) == version
            code = self._code[name] if is_same else session.share(marshal.dumps(version.code))
            made._code[name] = code
            listed[name] = version.path, version.source, version.reloads, code.id
        made.versions, made.listing = versions, marshal.dumps(listed)
        if len(made.listing) > _MAX_INLINE_BYTES:
            made._list = session.share(made.listing)
            made.listing = marshal.dumps(made._list.id)
        self.next = made
        return made


class DriverModules:
    """The history of the driver's modules during one application."""

    def __init__(self) -> None:
        start_recording()
        self.latest = Snapshot()
        #: When a worker could first have imported a module, in nanoseconds since 1970.
        self.first_used_ns: int | None = None
        #: Whether a module has been replaced or removed since then.
        self.any_replaced = False
        self._module_count = 0

    def update(self, session: _native.Session) -> Snapshot:
        """Brings `latest` up to date, for a job that is about to start."""
        self.first_used_ns = self.first_used_ns or time.time_ns()
        previous = self.latest.versions
        if len(sys.modules) != self._module_count or current_versions() != previous:
            self._module_count = len(sys.modules)
            _record_unhooked()
            if (versions := current_versions()) != previous:
                self.any_replaced |= not previous.items() <= versions.items()
                self.latest = self.latest.advance(versions, session)
        return self.latest


def _path_of(module: ModuleType | None) -> str:
    return vars(module).get("__file__") or "" if type(module) is ModuleType else ""


def _outdated_modules(listed_before: set[str]) -> list[str]:
    """Those that this worker has imported, and that the driver has replaced or removed."""
    running = {name: (it.source, it.reloads) for name, it in current_versions().items()}
    outdated = [name for name in running if name in listed_before and name not in _of_driver]
    for name in _of_driver:
        path = _path_of(sys.modules.get(name))
        listed = _drivers_version(name, path) if path.endswith(".py") else None
        if listed and running.get(name) != (listed.source, listed.reloads):
            outdated.append(name)
    return outdated


def adopt(listing: bytes | None) -> bool:
    """Makes this worker run the modules of a Snapshot. Returns whether it had to replace any."""
    global _adopted_listing, _of_driver
    if listing == _adopted_listing:
        return False
    listed_before = set(_of_driver)
    listed = marshal.loads(listing) if listing else {}
    if isinstance(listed, bytes):
        listed = marshal.loads(current_task().blob(listed))
    _of_driver = {name: _Listed(*fields) for name, fields in listed.items()}
    if outdated := _outdated_modules(listed_before):
        _replace(outdated)
    _adopted_listing = listing
    return bool(outdated)


def _replace(outdated: list[str]) -> None:
    """Forgets all user modules, since any may hold on to an outdated one. The worker then imports
    them as a new one would. An installed or native package may not survive a second import, so the
    outdated modules of those are reloaded in place."""
    paths = {name: _path_of(module) for name, module in sys.modules.copy().items()}
    kept = {
        _package_of(it) for it, path in paths.items() if is_site_path(path) or path[-3:] == ".so"
    }
    forgotten = {_package_of(name) for name in (*_imported, *outdated)} - kept
    for name in paths:
        if _package_of(name) in forgotten:
            del sys.modules[name]
            _imported.pop(name, None)
    importlib.invalidate_caches()
    for name in outdated:
        if _package_of(name) in kept:
            importlib.reload(sys.modules[name])
