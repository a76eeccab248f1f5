"""MLIR text, as TensorFlow reads and writes it. Every workaround for xDSL's own is in here."""

from tfir.dialects.syntax.context import Context as Context
from tfir.dialects.syntax.parser import Parser as Parser
from tfir.dialects.syntax.parser import parse_attribute as parse_attribute
from tfir.dialects.syntax.parser import parse_module as parse_module
from tfir.dialects.syntax.printer import Printer as Printer
from tfir.dialects.syntax.printer import print_module as print_module
