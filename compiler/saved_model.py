"""A SavedModel, restored and initialized, whose signatures are functions of arrays."""

import os
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Self

from xdsl.ir import OpResult

from tfir.compiler import files, meta_graph
from tfir.compiler.graph import Graph
from tfir.compiler.session import Session
from tfir.compiler.signature_defs import TensorInfo, describe
from tfir.dialects import tfg
from tfir.dialects.proto import tensors
from tfir.dialects.proto.errors import ArgumentTypeError, NotFoundError, suggestion
from tfir.dialects.proto.messages import Message
from tfir.dialects.proto.op_types import BARE_PLACEHOLDERS
from tfir.runtime.kernels import sandbox

_MAX_ORDERS = 64


class Signature:
    """Takes its `inputs` as keywords, and gives a dict of its `outputs`."""

    def __init__(self, model: "SavedModel", name: str, definition: Message) -> None:
        self.name = name
        self.inputs = {key: describe(info) for key, info in sorted(definition.inputs.items())}
        self.outputs = {key: describe(info) for key, info in sorted(definition.outputs.items())}
        self._model = model
        self._defaults = definition.defaults
        self._calls: dict[tuple[str, ...], Callable[..., dict[str, Any]]] = {}

    def __call__(self, /, *positional: Any, **inputs: Any) -> dict[str, Any]:
        """A signature with one input also takes it by position."""
        call = self._calls.get(tuple(inputs))
        if call is not None and not positional:
            return call(*inputs.values())
        if not positional:
            return self._prepare(tuple(inputs))(*inputs.values())
        if inputs or len(positional) != 1 or len(self.inputs) != 1:
            raise ArgumentTypeError(f"{self} takes its inputs as keywords")
        return self(**dict.fromkeys(self.inputs, positional[0]))

    def _prepare(self, given: tuple[str, ...]) -> Callable[..., dict[str, Any]]:
        """The callable for inputs that come in this order, planned when it is first needed."""
        for key in given:
            if key not in self.inputs:
                raise ArgumentTypeError(
                    f"{self} has no input {key!r}{suggestion(key, self.inputs)}"
                )
        absent = [key for key in self.inputs if key not in given]
        defaulted = [key for key in absent if key in self._defaults]
        if missing := [key for key in absent if key not in defaulted and self._is_required(key)]:
            raise ArgumentTypeError(f"{self} needs {', '.join(map(repr, missing))}")
        call = self._model.session.make_callable(
            {key: info.key for key, info in self.outputs.items()},
            [self.inputs[key].key for key in (*defaulted, *given)],
        )
        defaults = [tensors.from_proto(self._defaults[key]).array() for key in defaulted]
        if len(self._calls) >= _MAX_ORDERS:
            self._calls.clear()
        prepared = self._calls[given] = partial(call, *defaults) if defaults else call
        return prepared

    def _is_required(self, key: str) -> bool:
        """An input may be left out if the graph has a value for it."""
        found = map(self._model.graph.find, self.inputs[key].names)
        return any(
            isinstance(value, OpResult) and tfg.producer(value, *BARE_PLACEHOLDERS)
            for value in found
        )

    def __str__(self) -> str:
        return f"{self.name}({_listed(self.inputs)})"

    def __repr__(self) -> str:
        return f"<Signature {self} -> {{{_listed(self.outputs)}}}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _signature_of, (self._model, self.name)


def _listed(infos: Mapping[str, TensorInfo]) -> str:
    return ", ".join(f"{key}: {info}" for key, info in infos.items())


def _signature_of(model: "SavedModel", name: str) -> Signature:
    return model.signatures[name]


class _UnknownSignatureError(NotFoundError, KeyError):
    pass


class _Signatures(dict[str, Signature]):
    def __missing__(self, name: str) -> Signature:
        raise _UnknownSignatureError(f"the model has no signature {name!r}; it has {[*self]}")


class SavedModel:
    """A pickle carries the model's files, so it loads where its folder is not, as it was saved."""

    def __init__(
        self, file: Path, tags: tuple[str, ...] | None, options: Mapping[str, Any]
    ) -> None:
        self.graph: Graph = meta_graph.read_saved_model(file, tags)
        self.session = Session(self.graph, **options)
        self.signatures: Mapping[str, Signature] = _Signatures(
            (name, Signature(self, name, each)) for name, each in self.graph.signatures.items()
        )
        self._source = file.absolute(), tags, options

    def close(self) -> None:
        self.session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<SavedModel {str(self.graph.folder)!r} with signatures {[*self.signatures]}>"

    def __reduce__(self) -> tuple[Any, ...]:
        file, tags, options = self._source
        contents = {}
        for path in (file, *_data_files(file.parent, options.get("readable", ()))):
            with files.opened(path) as stream:
                contents[path.relative_to(file.parent).as_posix()] = stream.read()
        return _unpack, (contents, file.name, tags, options)


def _data_files(folder: Path, readable: Any) -> Iterator[Path]:
    """The checkpoint and the assets, short of links to what the model may not read."""
    roots = [folder, *([readable] if isinstance(readable, str | os.PathLike) else readable)]
    for path in (*folder.glob("variables/variables.*"), *folder.glob("assets/**/*")):
        if path.is_file() and sandbox.is_inside(path, roots):
            yield path


def _unpack(
    contents: Mapping[str, bytes],
    name: str,
    tags: tuple[str, ...] | None,
    options: Mapping[str, Any],
) -> SavedModel:
    import shutil
    import tempfile

    folder, owner = Path(tempfile.mkdtemp(prefix="tfir-")), os.getpid()

    def remove() -> None:
        if os.getpid() == owner:  # A forked child leaves the folder to its parent.
            shutil.rmtree(folder, ignore_errors=True)

    try:
        with files.system_errors(folder, "write"):
            for relative, data in contents.items():
                (folder / relative).parent.mkdir(parents=True, exist_ok=True)
                (folder / relative).write_bytes(data)
        model = SavedModel(folder / name, tags, options)
    except BaseException:
        remove()
        raise
    weakref.finalize(model.graph, remove)
    return model


def load(
    folder: str | os.PathLike[str], tags: str | Iterable[str] | None = None, **session_options: Any
) -> SavedModel:
    """Load a SavedModel from its folder or its `saved_model.pb`, restore it and initialize it.

    With no `tags` it takes the only graph, or else the one tagged `serve`. The other keywords are
    those of `Session`.
    """
    listed = None if tags is None else (tags,) if isinstance(tags, str) else tuple(tags)
    return SavedModel(meta_graph.model_file(Path(folder)), listed, session_options)
