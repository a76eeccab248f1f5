"""A graph, as the Python API shows it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Self

from google.protobuf.message import DecodeError
from xdsl.ir import OpResult

from tfir.compiler.graphdef.importer import Importer
from tfir.dialects import tfg
from tfir.dialects.proto import messages
from tfir.dialects.proto.errors import DataLossError, suggestion
from tfir.dialects.proto.op_defs import GRAPH_DEF_VERSION
from tfir.dialects.tf_type import FuncAttr, Version


class Graph:
    def __init__(
        self, body: tfg.GraphOp | None = None, library: Mapping[str, tfg.FuncOp] | None = None
    ) -> None:
        self.body = tfg.GraphOp(Version(GRAPH_DEF_VERSION)) if body is None else body
        self.library = {} if library is None else library
        self.folder: Path | None = None
        """Where the model was read from. Its ops may read files there."""
        self._nodes = {node.node_name: node for node in tfg.nodes(self.body)}

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        try:
            graph_def = messages.GraphDef.FromString(data)
        except DecodeError:
            raise DataLossError("not a GraphDef") from None
        importer = Importer(graph_def)
        return cls(importer.graph, importer)

    def function(self, callee: FuncAttr) -> tfg.FuncOp | None:
        return self.library.get(callee.symbol.data)

    def find(self, name: str) -> tfg.NodeOp | OpResult:
        node_name, index = tfg.split_tensor_name(name)
        if node_name not in self._nodes:
            raise ValueError(f"{name!r} is not in the graph{suggestion(node_name, self._nodes)}")
        node = self._nodes[node_name]
        return node if index is None else node.outputs[index]
