"""The parts of `functionalize-control-flow`: finding TF1 regions, and outlining them."""
