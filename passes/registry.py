"""Every pass by name, and pipelines from their text. A pass is imported when it is first used."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from xdsl.passes import ModulePass
from xdsl.utils.arg_spec import parse_pipeline as _parse_specs
from xdsl.utils.exceptions import ArgSpecParseError, ParseError

from tfir.dialects.proto.errors import InvalidArgumentError, suggestion

P = TypeVar("P", bound=type[ModulePass])

# A pass's name, and its `module:Class` under `tfir.passes`.
_BUILT_IN: dict[str, str] = {
    "lower-bef-attrs": "tfrt.lower_attrs:LowerBefAttrs",
    "lower-tfrt-to-tfg": "tfrt.to_tfg:LowerTfrtToTfg",
    "lower-tfg-to-tfrt": "tfrt.from_tfg:LowerTfgToTfrt",
    "tfrt-remove-device-attribute": "tfrt.remove_device:RemoveDeviceAttribute",
    "tfg-region-to-functional": "region_to_functional:RegionToFunctional",
    "add-default-attrs": "add_default_attrs:AddDefaultAttrs",
    "fold-branches": "fold_branches:FoldBranches",
    "fold-constants": "fold_constants:FoldConstants",
    "fold-padding": "fold_padding:FoldPadding",
    "fold-scales": "fold_scales:FoldScales",
    "merge-duplicates": "merge_duplicates:MergeDuplicates",
    "optimize": "optimize:Optimize",
    "prune": "prune:Prune",
    "remove-control-edges": "remove_control_edges:RemoveControlEdges",
    "remove-identities": "remove_identities:RemoveIdentities",
    "simplify": "simplify:Simplify",
    "strip-default-attrs": "strip_default_attrs:StripDefaultAttrs",
    "strip-devices": "strip_devices:StripDevices",
    "freeze-variables": "freeze_variables:FreezeVariables",
    "infer-shapes": "infer_shapes:InferShapes",
    "set-input-shape": "set_input_shape:SetInputShape",
    "strip-training": "strip_training:StripTraining",
    "functionalize-control-flow": "functionalize_control_flow:FunctionalizeControlFlow",
    "specialize-full-types": "specialize_full_types:SpecializeFullTypes",
    "infer-full-types": "infer_full_types:InferFullTypes",
    "instantiate-functions": "instantiate_functions:InstantiateFunctions",
    "inline-functions": "inline_functions:InlineFunctions",
    "outline-native-regions": "native.outline:OutlineNativeRegions",
    "lower-tfg-to-prim": "native.lower:LowerToPrim",
    "simplify-prim": "native.simplify:SimplifyPrim",
    "hoist-prim": "native.hoist:HoistFromLoops",
    "fuse-prim": "native.fuse:FusePrim",
    "postpone-prim-checks": "native.postpone:PostponeChecks",
    "partition-prim": "native.partition:PartitionPrim",
    "band-prim": "native.band:BandKernels",
    "elide-prim-copies": "native.elide_copies:ElideCopies",
}
_registered: dict[str, type[ModulePass]] = {}


def register_pass(definition: P) -> P:
    """Make a pass of your own available by its `name`. It works as a class decorator."""
    if definition.name in _BUILT_IN:
        raise ValueError(f"{definition.name!r} is the name of a built-in pass")
    _registered[definition.name] = definition
    return definition


def names() -> list[str]:
    return sorted([*_BUILT_IN, *_registered])


def find(name: str) -> type[ModulePass]:
    """One of ours, a registered one, or else one of xDSL or of an installed xDSL plugin."""
    if name in _registered:
        return _registered[name]
    if name not in _BUILT_IN:
        from xdsl.universe import Universe

        if (factory := Universe.get_multiverse().all_passes.get(name)) is not None:
            return factory()
        raise InvalidArgumentError(f"there is no pass {name!r}{suggestion(name, names())}")
    module, _, attribute = _BUILT_IN[name].partition(":")
    found: type[ModulePass] = getattr(importlib.import_module(f"tfir.passes.{module}"), attribute)
    return found


def factories() -> dict[str, Callable[[], type[ModulePass]]]:
    """The passes in the form that xDSL's tools take."""
    return {name: partial(find, name) for name in names()}


def parse_pipeline(text: str) -> tuple[ModulePass, ...]:
    """The passes that a pipeline such as `a,b{size=3 keep="x","y"}` names."""
    try:
        specs = list(_parse_specs(text.strip()))
    except (ArgSpecParseError, ParseError) as error:
        raise InvalidArgumentError(str(error).rstrip()) from None
    passes = []
    for spec in specs:
        definition = find(spec.name)
        try:
            passes.append(definition.from_spec(spec))
        except ValueError as error:
            raise InvalidArgumentError(f"pass {spec.name!r}: {error}") from None
    return tuple(passes)
