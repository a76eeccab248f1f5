"""The `tfg` dialect: a GraphDef as IR, one op for each node. It is the only IR that runs."""

from tfir.dialects.tfg.edit import constant as constant
from tfir.dialects.tfg.edit import constant_value as constant_value
from tfir.dialects.tfg.edit import copy_node as copy_node
from tfir.dialects.tfg.edit import create_node as create_node
from tfir.dialects.tfg.edit import erase_nodes as erase_nodes
from tfir.dialects.tfg.edit import is_control as is_control
from tfir.dialects.tfg.edit import replace_values as replace_values
from tfir.dialects.tfg.edit import set_operands as set_operands
from tfir.dialects.tfg.effects import Effects as Effects
from tfir.dialects.tfg.effects import callees as callees
from tfir.dialects.tfg.interface import Interface as Interface
from tfir.dialects.tfg.interface import named_nodes as named_nodes
from tfir.dialects.tfg.interface import split_tensor_name as split_tensor_name
from tfir.dialects.tfg.ops import FuncOp as FuncOp
from tfir.dialects.tfg.ops import GetResultOp as GetResultOp
from tfir.dialects.tfg.ops import GraphOp as GraphOp
from tfir.dialects.tfg.ops import NodeOp as NodeOp
from tfir.dialects.tfg.ops import ReturnOp as ReturnOp
from tfir.dialects.tfg.ops import bodies as bodies
from tfir.dialects.tfg.ops import consumers as consumers
from tfir.dialects.tfg.ops import find_graph as find_graph
from tfir.dialects.tfg.ops import functions as functions
from tfir.dialects.tfg.ops import node_class as node_class
from tfir.dialects.tfg.ops import nodes as nodes
from tfir.dialects.tfg.ops import producer as producer
from tfir.dialects.tfg.order import needed_nodes as needed_nodes
