"""tfir's dialects and passes, as a plugin of stock `xdsl-opt`.

Every run of an xDSL tool imports this module, so it holds factories and imports nothing heavy.
"""

from xdsl.universe import Universe

from tfir.dialects.catalog import factories
from tfir.passes import registry

UNIVERSE = Universe(all_dialects=factories(), all_passes=registry.factories())
