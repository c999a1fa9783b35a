"""From the paths on the command line to the documents in them."""

import os
import shlex
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from webhook.documents import load
from webhook.documents.load import Document, DocumentError
from webhook.runtime.errors import UserError

_SUFFIXES = (".yaml", ".yml", ".json")
_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
# Explaining one takes about 20 kB of memory, however briefly it is written.
MAX_POD_SPECS = 50_000
_POD_SPEC_KEYS = (b" containers:", b" steps:", b'"containers":', b'"steps":')


class Files:
    """What cannot be read is added to `errors`, and the rest is still read."""

    def __init__(self, errors: list[str], warnings: list[str]) -> None:
        self._errors, self._warnings = errors, warnings
        self._bytes_read = self._pod_specs_read = 0

    def documents(self, paths: Iterable[str]) -> Iterator[tuple[str, Document]]:
        """Each with the name of its file."""
        # `explain dir dir/app.yaml` must not count a workload twice.
        files = {Path(file).absolute(): file for path in paths for file in self._files(path)}
        for file in files.values():
            source = "standard input" if file == "-" else file
            try:
                documents = load.parse_documents(self._read(file, source), source)
            except DocumentError as error:
                self._errors.append(str(error))
                continue
            yield from ((source, document) for document in documents)

    def _read(self, file: str, source: str) -> bytes:
        if file != "-":
            content = load.read_file(Path(file))
        elif sys.stdin is None:
            raise DocumentError(f"{source}: it is closed")
        else:
            content = load.read_stream(sys.stdin.buffer, source)
        self._bytes_read += len(content)
        if self._bytes_read > load.MAX_FILE_BYTES:
            raise UserError(f"the input is larger than {load.MAX_FILE_BYTES >> 20} MiB; split it")
        # Counted in the text, since parsing that many would take a minute.
        self._pod_specs_read += sum(map(content.count, _POD_SPEC_KEYS))
        if self._pod_specs_read > MAX_POD_SPECS:
            raise UserError(f"the input describes more than {MAX_POD_SPECS:,} pods; split it")
        return content

    def _files(self, path: str) -> list[str]:
        if not path:
            # An unset shell variable must not stand for the current directory.
            self._errors.append("an argument is empty, and so names no file")
            return []
        if path != "-" and not Path(path).suffix and _is_missing(path):
            self._errors.append(
                f"{path}: No such file or directory. For an object in a cluster, run "
                "`kubectl get KIND/NAME -n NAMESPACE -o yaml | podfit explain -`"
            )
            return []
        if Path(path).name in _KUSTOMIZATIONS and os.path.isfile(path):  # noqa: PTH113
            return [str(file) for file in self._kustomized(Path(path))]
        # Unlike Path.is_dir, this never raises; reading the file then gives the cause.
        if path == "-" or not os.path.isdir(path):  # noqa: PTH112
            return [path]
        files: list[Path] = []
        errors_before = len(self._errors)
        for directory, deeper, names in os.walk(path, onerror=self._note_unlisted):
            if found := [name for name in _KUSTOMIZATIONS if name in names]:
                deeper.clear()
                files += self._kustomized(Path(directory, found[0]))
                continue
            deeper[:] = sorted(name for name in deeper if not name.startswith("."))
            visible = (Path(directory, name) for name in names if not name.startswith("."))
            files += (file for file in visible if file.suffix.lower() in _SUFFIXES)
        if not files and len(self._errors) == errors_before:
            self._errors.append(f"{path}: there is no .yaml, .yml or .json file in it")
        return [str(file) for file in sorted(files)]

    def _note_unlisted(self, error: OSError) -> None:
        self._errors.append(f"{error.filename}: {error.strerror}")

    def _kustomized(self, kustomization: Path) -> list[Path]:
        """The folder's files are patches, unless the kustomization does nothing but list them."""
        folder = kustomization.parent
        command = f"`kustomize build {shlex.quote(str(folder))} | podfit explain -`"
        try:
            documents = load.load_documents(load.read_file(kustomization), str(kustomization))
        except DocumentError:
            documents = []
        match documents:
            case [{"resources": [*names], **rest}] if rest.keys() <= {"apiVersion", "kind"}:
                files = [folder / str(name) for name in names]
                if files and all(map(os.path.isfile, files)):
                    self._warnings.append(
                        f"only the files that {kustomization} lists were read; if an overlay "
                        "patches them, pipe in `kustomize build` of that overlay"
                    )
                    return files
        self._errors.append(
            f"{folder}: it has a {kustomization.name}, so its files are not the final "
            f"manifests; run {command}"
        )
        return []


def _is_missing(path: str) -> bool:
    """A path that cannot be reached for another cause is not missing."""
    try:
        Path(path).stat()
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False
