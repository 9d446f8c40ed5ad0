"""What wraps a user's function, such as a decorator of PyTorch, Triton or Numba, and how to make that again."""

import ast
import builtins
import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any

from kernelindex.bench.source.definitions import closure_of, code_objects, is_own, module_name, unsettled_names
from kernelindex.bench.source.scopes import outer_names
from kernelindex.bench.source.script import top_package

_MAX_LAYERS = 6
_COMPILE_MODES = ("reduce-overhead", "max-autotune", "max-autotune-no-cudagraphs", "lite")

_MISSING = object()
_OTHER_NAMES = {"njit": "jit", "cache": "lru_cache"}


# Knows the wrappers of PyTorch, Triton and Numba: what each wraps, and the call that makes it again.


@dataclass(frozen=True)
class Call:
    """A call of something in a library, to be written as Python."""

    module: str
    name: str
    arguments: tuple[object, ...] = ()
    keywords: dict[str, object] = field(default_factory=dict)
    decorates: object = None
    """What the call's result is then called with, as in `autotune(…)(kernel)`."""


def layers_of(value: object) -> list[Any]:
    """Return the value, then what it wraps, then what that wraps, and so on."""
    layers = [value]
    while len(layers) <= _MAX_LAYERS and (inner := _unwrap_once(layers[-1])) is not None:
        layers.append(inner)
    return layers


def call_that_makes(value: Any) -> Call | None:
    """Return the call that makes this wrapper or setting again, or None if that is not known."""
    package = top_package(module_name(value if isinstance(value, FunctionType) else type(value)))
    maker = _MAKERS.get((package, type(value).__name__))
    if maker is None and package == "torch":
        maker = _compiled
    try:
        return maker(value) if maker else None
    except (AttributeError, KeyError):  # These are private fields, and another release may lack them.
        return None


def _unwrap_once(wrapper: Any) -> Any:
    if isinstance(wrapper, type):
        return None
    if _dynamo_context(wrapper) is not None:
        return _compiled_callable(wrapper)
    for name in ("__wrapped__", "py_func", "fn", "pyfunc"):
        inner = getattr(wrapper, name, None)
        if callable(inner) or hasattr(inner, "fn"):
            return inner
    return None


def _dynamo_context(value: Any) -> Any:
    """Return the object in which `torch.compile` keeps its settings, or None for any other value."""
    if type(value).__name__ == "OptimizedModule":
        return getattr(value, "dynamo_ctx", None)
    if isinstance(value, FunctionType) and module_name(value) == "torch._dynamo.eval_frame":
        return closure_of(value).get("self")
    return None


def _compiled_callable(value: Any) -> Any:
    if not isinstance(value, FunctionType):
        return value._orig_mod
    inner = getattr(value, "_torchdynamo_orig_callable", None)
    if isinstance(inner, FunctionType) and module_name(inner) == "torch._dynamo.external_utils":
        # Dynamo puts a function of its own around what is not the user's Python function.
        return closure_of(inner).get("fn", inner)
    return inner


def _compiled(value: Any) -> Call | None:
    context = _dynamo_context(value)
    if context is None:
        return _without_gradients(value)
    inner = _compiled_callable(value)
    if type(context).__name__ == "DisableContext":
        return Call("torch", "compiler.disable", (inner,))
    backend = context.callback
    limit = None
    while hasattr(backend, "_torchdynamo_orig_backend"):
        limit = getattr(backend, "_recompile_limit", limit)
        backend = backend._torchdynamo_orig_backend
    keywords = _backend_settings(backend)
    hooks = getattr(context, "_hooks", None)
    if keywords is None or getattr(context, "_shapes_spec", None) or getattr(hooks, "guard_filter_fn", None):
        return None
    if context.fullgraph:
        keywords["fullgraph"] = True
    if context._dynamic is not None:
        keywords["dynamic"] = context._dynamic
    if limit is not None:
        keywords["recompile_limit"] = limit
    if getattr(context, "_isolate_recompiles_id", -1) >= 0:
        keywords["isolate_recompiles"] = True
    return Call("torch", "compile", (inner,), keywords)


def _backend_settings(backend: Any) -> dict[str, object] | None:
    kind = type(backend).__name__
    if kind == "_TorchCompileWrapper":
        registered = sys.modules["torch._dynamo.backends.registry"]._COMPILER_FNS
        name = backend.compiler_name
        is_built_in = registered.get(name) is backend.compiler_fn and not is_own(backend.compiler_fn)
        return {"backend": name if is_built_in else backend.compiler_fn, **backend.kwargs}
    if kind != "_TorchCompileInductorWrapper":
        return None
    if not backend.config:
        return {}
    # Inductor keeps only the options that a mode stands for.
    modes = sys.modules["torch._inductor"].list_mode_options()
    for mode in _COMPILE_MODES:
        if modes.get(mode) == backend.config:
            return {"mode": mode}
    return {"options": dict(sorted(backend.config.items()))}


def _without_gradients(value: Any) -> Call | None:
    """Return the call for `torch.no_grad()(function)` and its like."""
    if not (isinstance(value, FunctionType) and module_name(value) == "torch.utils._contextlib"):
        return None
    cells = closure_of(value)
    context = cells["ctx_factory"].__self__
    name = type(context).__name__
    if name in ("no_grad", "enable_grad"):
        return Call("torch", name, decorates=cells["func"])
    if name == "inference_mode":
        return Call("torch", name, (context.mode,), decorates=cells["func"])
    return None


def _changed(function: Callable[..., Any], settings: dict[str, Any]) -> dict[str, object]:
    """Leave out the settings that are the function's defaults, since releases add new ones."""
    parameters = inspect.signature(function).parameters
    changed = {}
    for name, value in settings.items():
        if name in parameters and value != parameters[name].default:
            changed[name] = value
    return changed


def _triton_config(config: Any) -> Call:
    settings = dict(sorted(vars(config).items()))
    sizes = settings.pop("kwargs")
    return Call("triton", "Config", (sizes,), _changed(type(config), settings))


def _triton_jit(kernel: Any) -> Call:
    # In Triton's interpreter, the settings are in `kwargs`.
    fields = vars(kernel) | vars(kernel).get("kwargs", {})
    keywords = {}
    for name in ("debug", "do_not_specialize", "do_not_specialize_on_alignment", "launch_metadata", "noinline"):
        if fields.get(name):
            keywords[name] = fields[name]
    return Call("triton", "jit", (kernel.fn,), keywords)


def _triton_autotuner(tuner: Any) -> Call:
    settings = {
        "reset_to_zero": tuner.reset_to_zero or None,
        "restore_value": tuner.restore_value or None,
        "warmup": tuner.num_warmups,
        "rep": tuner.num_reps,
        "use_cuda_graph": tuner.use_cuda_graph,
    }
    if tuner.user_defined_pre_hook:
        settings["pre_hook"] = tuner.pre_hook
    if tuner.user_defined_post_hook:
        settings["post_hook"] = tuner.post_hook
    if tuner.perf_model or tuner.early_config_prune:
        settings["prune_configs_by"] = {
            "perf_model": tuner.perf_model,
            "top_k": tuner.configs_top_k,
            "early_config_prune": tuner.early_config_prune,
        }
    timer = getattr(tuner, "_do_bench", None)
    if timer and module_name(timer) != module_name(type(tuner)):
        settings["do_bench"] = timer
    keywords = {"configs": tuner.configs, "key": tuner.keys} | _changed(sys.modules["triton"].autotune, settings)
    return Call("triton", "autotune", keywords=keywords, decorates=tuner.fn)


def _numba_jit(dispatcher: Any) -> Call:
    keywords = {}
    for name, value in sorted(dispatcher.targetoptions.items()):
        if value is not None:
            keywords[name] = value
    if dispatcher.locals:
        keywords["locals"] = dispatcher.locals
    arguments: tuple[object, ...] = ()
    if not dispatcher._can_compile:  # It was given its signatures.
        signatures = []
        for signature in dispatcher.nopython_signatures:
            parameters = ", ".join(map(repr, signature.args))
            signatures.append(f"{signature.return_type!r}({parameters})")
        arguments = (signatures,)
    return Call("numba", "jit", arguments, keywords, decorates=dispatcher.py_func)


def _cache(cached: Any) -> Call:
    keywords = _changed(functools.lru_cache, cached.cache_parameters())
    return Call("functools", "lru_cache", keywords=keywords, decorates=cached.__wrapped__)


_MAKERS: dict[tuple[str, str], Callable[[Any], Call | None]] = {
    ("functools", "_lru_cache_wrapper"): _cache,
    ("numba", "CPUDispatcher"): _numba_jit,
    ("triton", "Autotuner"): _triton_autotuner,
    ("triton", "Config"): _triton_config,
    ("triton", "ConstexprFunction"): lambda one: Call("triton", "constexpr_function", (one.fn,)),
    ("triton", "Heuristics"): lambda one: Call("triton", "heuristics", (one.values,), decorates=one.fn),
    ("triton", "InterpretedFunction"): _triton_jit,
    ("triton", "JITFunction"): _triton_jit,
    ("triton", "constexpr"): lambda one: Call("triton.language", "constexpr", (one.value,)),
    ("triton", "dtype"): lambda one: Call("triton.language", "dtype", (one.name,)),
}


# Reads an operator that the user made with `torch.library.custom_op` or `torch.library.triton_op`.


@dataclass(frozen=True)
class Registration:
    """One call of an operator's methods, such as `register_fake`."""

    method: str
    arguments: tuple[object, ...]
    keywords: dict[str, object]


@dataclass(frozen=True)
class CustomOp:
    namespace: str
    name: str
    maker: str
    """The function of `torch.library` that defined it."""
    function: object
    keywords: dict[str, object]
    registrations: tuple[Registration, ...]


def definition_named(qualified_name: str) -> Any:
    """Return PyTorch's object for the operator `namespace::name`, if it is written in the user's Python."""
    definitions = getattr(sys.modules.get("torch._library.custom_ops"), "OPDEFS", {})
    definition = definitions.get(qualified_name)
    return definition if read_custom_op(definition) else None


def read_custom_op(definition: Any) -> CustomOp | None:
    """Return None for any other value, and for an operator with a part that cannot be read."""
    if type(definition).__name__ != "CustomOpDef":
        return None
    try:
        return _read(definition)
    except (AttributeError, KeyError):  # These are private fields, and another release may lack them.
        return None


def _read(definition: Any) -> CustomOp | None:
    function = definition._init_fn
    arguments = definition._opoverload._schema.arguments
    written = tuple(one.name for one in arguments if one.alias_info and one.alias_info.is_write)
    keywords: dict[str, object] = {"mutates_args": written}
    kernels = {device: closure_of(inspect.unwrap(one))["fn"] for device, one in definition._backend_fns.items()}
    devices = [device for device, kernel in kernels.items() if kernel is function]
    registrations = []
    for device, kernel in kernels.items():
        if kernel is not function:
            registrations.append(Registration("register_kernel", (device, kernel), {}))

    if module_name(function) == "torch._library.triton":
        maker = "triton_op"
        function = closure_of(function)["fn"]
    else:
        maker = "custom_op"
        keywords["schema"] = definition._schema
        if None not in devices:
            keywords["device_types"] = devices
        if definition._tags:
            keywords["tags"] = tuple(definition._tags)
        if definition._torch_dispatch_fns:
            return None
    if not is_own(function) or definition._disabled_kernel:
        return None
    registrations += _other_registrations(definition, function)
    return CustomOp(definition._namespace, definition._name, maker, function, keywords, tuple(registrations))


def _other_registrations(definition: Any, function: object) -> list[Registration]:
    found = []
    if definition._abstract_fn not in (None, function):
        found.append(Registration("register_fake", (definition._abstract_fn,), {}))
    if definition._backward_fn:
        keywords = {"setup_context": definition._setup_context_fn}
        found.append(Registration("register_autograd", (definition._backward_fn,), keywords))
    if definition._vmap_fn:
        found.append(Registration("register_vmap", (definition._vmap_fn,), {}))
    for device, dtype in definition._autocast_dtype.items():
        if dtype is not None:
            found.append(Registration("register_autocast", (device, dtype), {}))
    return found


# Decides whether a function's text, with its decorators, makes a given object again.
#
# It may not: `autotune(…)(kernel)` adds a wrapper that the text does not show, `kernel.fn` takes one
# away, and a decorator's argument may be a variable that has changed since.


def decorators_make(function: FunctionType, decorators: list[ast.expr], layers: Sequence[object]) -> bool:
    """Return whether these decorators made `layers`: the wrappers around the function, outermost first."""
    cells = closure_of(function)
    scope = vars(builtins) | function.__globals__ | cells
    unsettled = unsettled_names(function) - cells.keys()
    for decorator in decorators:
        for use in outer_names(decorator):
            if use.node.id in unsettled or use.node.id not in scope:
                return False
    makers = [_called(decorator, scope) for decorator in decorators]
    makers = [maker for maker in makers if maker is not functools.wraps]
    if len(layers) > len(makers) or any(_only_registers(maker, function, layers) for maker in makers):
        return False

    name, *attributes = function.__code__.co_qualname.split(".")
    if "<locals>" not in attributes and name not in unsettled and name in function.__globals__:
        # The name still holds what the decorators returned.
        decorated = _member(function.__globals__[name], attributes)
        return decorated is (layers[0] if layers else function)
    return len(layers) == len(makers) and all(map(_is_made_by, layers, makers))


def _only_registers(maker: object, function: FunctionType, layers: Sequence[object]) -> bool:
    """Return whether a decorator put the function in a table. The table is stored as it is, already filled."""
    if module_name(maker) in ("torch.library", "torch._library.custom_ops"):
        return True
    if layers or not (isinstance(maker, FunctionType) and is_own(maker)):
        return False
    tables = list(closure_of(maker).values())
    for code in code_objects(maker.__code__):
        tables += [maker.__globals__.get(name) for name in code.co_names]
    for table in tables:
        items = list(table.values()) if isinstance(table, dict) else table
        if isinstance(items, list | set) and any(item is function for item in items):
            return True
    return False


def _called(decorator: ast.expr, scope: dict[str, object]) -> object:
    """Return the function that a decorator calls, such as `triton.autotune`."""
    while isinstance(decorator, ast.Call):
        decorator = decorator.func
    name, *attributes = ast.unparse(decorator).split(".")
    return _member(scope.get(name, _MISSING), attributes)


def _member(value: object, attributes: list[str]) -> object:
    for attribute in attributes:
        value = getattr(value, attribute, _MISSING)
    return value


def _is_made_by(layer: object, maker: object) -> bool:
    kind = layer if isinstance(layer, FunctionType) else type(layer)
    if top_package(module_name(kind)) != top_package(module_name(maker)) or is_own(maker):
        return False
    call = call_that_makes(layer)
    name = getattr(maker, "__name__", "")
    return call is None or call.name.rpartition(".")[2] == _OTHER_NAMES.get(name, name)
