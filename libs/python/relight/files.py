"""Files that an application hands to all its tasks."""

import importlib
import os
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import ClassVar, Literal, NamedTuple

from relight import _native
from relight._jobs import Jobs
from relight.conf import SparkConf
from relight.errors import Error
from relight.taskcontext import current_task, in_worker

Use = Literal["file", "archive", "code"]

PACKAGE_EXTENSIONS = (".zip", ".egg", ".jar")
#: The executor sets this to the folder of --files and --archives, which its workers share.
SHIPPED_FOLDER = "RELIGHT_SHIPPED_FILES"
_WEB = ("http://", "https://", "ftp://")


class _Entry(NamedTuple):
    name: str
    use: Use
    blob_id: bytes


class Shipped(NamedTuple):
    """One of --files or --archives. It travels with the program, to be there before any worker."""

    name: str
    use: Use
    #: As the user gave it, and where the driver reads it.
    source: str
    path: str

    @property
    def program_name(self) -> str:
        """The folders are those of relight/core/shipped_files.hpp."""
        return ("archives/" if self.use == "archive" else "files/") + self.name


class SparkFiles:
    """Finds what addFile, addPyFile and addArchive added, in the driver or in a task."""

    _root: ClassVar[str | None] = None
    _installed: ClassVar[set[_Entry | bytes]] = set()
    #: How the driver gets its own copy of each of --archives, or of --files on S3. Most are for
    #: tasks only, so it waits to be asked.
    _packed: ClassVar[dict[str, Callable[[], None]]] = {}

    def __init__(self) -> None:
        raise NotImplementedError("SparkFiles has only class methods")

    @classmethod
    def get(cls, filename: str) -> str:
        if unpack := SparkFiles._packed.pop(os.path.normpath(filename).split(os.sep)[0], None):
            unpack()
        return os.path.abspath(os.path.join(_root(), filename))

    @classmethod
    def getRootDirectory(cls) -> str:
        for name in list(SparkFiles._packed):
            cls.get(name)
        return _root()


def _root() -> str:
    if SparkFiles._root is None:
        import tempfile

        parent = current_task().scratch_directory if in_worker() else tempfile.gettempdir()
        SparkFiles._root = root = os.fsdecode(_native.make_files_folder(os.fsencode(parent)))
        sys.path.insert(1, root)
        if in_worker() and (shipped := os.environ.get(SHIPPED_FOLDER)):
            for name in os.listdir(shipped):
                os.symlink(os.path.join(shipped, name), os.path.join(root, name))
    return SparkFiles._root


def variables_for_bare_names() -> dict[str, str]:
    """What a task's child process must inherit, to open --files by their bare names too."""
    if "RELIGHT_WORKING_DIRECTORY" not in os.environ:
        return {}
    names = (SHIPPED_FOLDER, "RELIGHT_WORKING_DIRECTORY", "LD_PRELOAD", "LD_LIBRARY_PATH")
    return {name: os.environ[name] for name in names if name in os.environ}


def remove_copies() -> None:
    """Those of the driver, once its context has stopped or has failed to start."""
    root, SparkFiles._root = SparkFiles._root, None
    SparkFiles._installed.clear()
    SparkFiles._packed.clear()
    if root:
        import shutil

        shutil.rmtree(root, ignore_errors=True)
        sys.path[:] = [entry for entry in sys.path if not entry.startswith(root)]


def _path_and_name(address: str) -> tuple[str, str]:
    """`address` is a path or a URL, and may end in "#" and the name that tasks should use."""
    path, alias = address, ""
    if "#" in address and not os.path.exists(address):
        path, _, alias = address.rpartition("#")
    if not path.startswith(_WEB):
        path = _native.resolve_path(path)
    return path, os.path.basename(alias or (path.partition("?")[0] if "://" in path else path))


def _download(url: str) -> bytes:
    import urllib.request

    with urllib.request.urlopen(url, timeout=60) as response:
        return bytes(response.read())


def _prepare_to_ship(name: str, use: Use, source: str) -> Shipped:
    import shutil
    import tarfile
    import zipfile

    path = source
    if source.startswith(_WEB):
        path = os.path.join(_root(), name + ".download" * (use == "archive"))
        with open(path, "wb") as file:
            file.write(_download(source))
    elif source.startswith("/") and not os.path.isfile(source):
        problem = "a directory: give it as an archive" if os.path.isdir(source) else "missing"
        raise Error(f"{source} is {problem}")
    elif source.startswith("/") and use == "file":
        # Tasks get the file as it is now, whatever happens to it later.
        path = shutil.copyfile(source, os.path.join(_root(), name))
    if path.startswith("/") and use == "file":
        os.chmod(path, 0o700)
    elif path.startswith("/") and not (zipfile.is_zipfile(path) or tarfile.is_tarfile(path)):
        raise Error(f"the archive {name} is neither a zip nor a tar file")
    return Shipped(name, use, source, path)


def files_to_ship(conf: SparkConf) -> list[Shipped]:
    shipped: dict[str, Shipped] = {}
    uses: dict[str, Use] = {"spark.files": "file", "spark.archives": "archive"}
    for key, use in uses.items():
        for path, name in map(_path_and_name, filter(None, conf.get(key, "").split(","))):
            if name not in shipped:
                shipped[name] = _prepare_to_ship(name, use, path)
            elif shipped[name].source != path:
                raise Error(f"cannot add {path}: a different file named {name} was added before")
    return list(shipped.values())


def _unpack(entry: _Entry, archive: str, folder: str) -> None:
    import tarfile
    import zipfile

    def inside(members: Iterable[tarfile.TarInfo]) -> Iterator[tarfile.TarInfo]:
        """Checks each just before it is extracted, since earlier ones may be links."""
        top = os.path.realpath(folder)
        for member in members:
            for name in [member.name, *[member.linkname] * member.islnk()]:
                if os.path.commonpath([top, os.path.realpath(os.path.join(top, name))]) != top:
                    raise Error(f"{name} in the archive {entry.name} lies outside its folder")
            yield member

    if zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as zipped:
            zipped.extractall(folder)
    elif tarfile.is_tarfile(archive):
        with tarfile.open(archive) as tarred:
            tarred.extraction_filter = getattr(tarfile, "tar_filter", None)
            tarred.extractall(folder, inside(tarred))
    else:
        raise Error(f"the archive {entry.name} is neither a zip nor a tar file")


def _install(entry: _Entry, content: memoryview) -> None:
    path = SparkFiles.get(entry.name)
    stored = path + ".packed" if entry.use == "archive" else path
    os.makedirs(os.path.dirname(path), exist_ok=True)
    if os.path.islink(path):  # To the workers' shared copy, which must stay as it is.
        os.remove(path)
    with open(stored, "wb") as file:
        file.write(content)
    os.chmod(stored, 0o700)  # It may be a script for RDD.pipe.
    if entry.use == "archive":
        _unpack(entry, stored, path)
        os.remove(stored)
    elif entry.use == "code" and path.lower().endswith(PACKAGE_EXTENSIONS):
        sys.path.insert(1, path)
    importlib.invalidate_caches()
    SparkFiles._installed.add(entry)


def install_in_worker(file_list: bytes) -> None:
    """Fetches what is new in the blob of that id."""
    if file_list not in SparkFiles._installed:
        task = current_task()
        for entry in pickle.loads(task.blob(file_list)):
            if entry not in SparkFiles._installed:
                _install(entry, task.blob(entry.blob_id))
        SparkFiles._installed.add(file_list)


class AddedFiles:
    """The driver's list of them."""

    def __init__(self, jobs: Jobs, shipped: list[Shipped]) -> None:
        self._jobs = jobs
        self._entries: dict[str, _Entry] = {}
        self._addresses = {_native.address_of(file.source): file.use for file in shipped}
        self._shipped = {file.name: file for file in shipped}
        for file in shipped:
            if file.use == "archive" or not file.path.startswith("/"):
                SparkFiles._packed[file.name] = partial(self._install_shipped, file)

    def _install_shipped(self, file: Shipped) -> None:
        blob = self._jobs.session.share_file(file.path)
        _install(_Entry(file.name, file.use, blob.id), memoryview(blob))

    def addresses(self, *uses: Use) -> list[str]:
        return [address for address, use in self._addresses.items() if use in uses]

    def add(self, address: str, use: Use, recursive: bool = False) -> None:
        path, name = _path_and_name(address)
        if not os.path.isdir(path):
            self._add_one(name, use, path)
        elif recursive:
            for folder, _, names in os.walk(path):
                for file in (os.path.join(folder, each) for each in sorted(names)):
                    self._add_one(os.path.join(name, os.path.relpath(file, path)), use, file)
        else:
            raise Error(f"{path} is a directory: add it with addFile(path, recursive=True)")
        self._addresses[_native.address_of(path)] = use
        self._jobs.file_list = self._jobs.share_until_stop(pickle.dumps([*self._entries.values()]))

    def _add_one(self, name: str, use: Use, path: str) -> None:
        session = self._jobs.session
        blob = session.share(_download(path)) if path.startswith(_WEB) else session.share_file(path)
        earlier = self._entries[name].blob_id if name in self._entries else blob.id
        if name in self._shipped:
            earlier = session.share_file(self._shipped[name].path).id
        if earlier != blob.id:
            raise Error(f"cannot add {path}: a different file named {name} was added before")
        entry = _Entry(name, use, self._jobs.keep(blob))
        if entry not in SparkFiles._installed:
            _install(entry, memoryview(blob))
        self._entries[name] = entry
