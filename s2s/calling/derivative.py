"""The callable that the Python API returns. It compiles a version for each kind of call."""

from __future__ import annotations

import inspect
import sys
import warnings
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from inspect import Parameter
from operator import attrgetter
from types import ModuleType
from typing import Any

from s2s.calling import cache
from s2s.calling.compiler import compiler, compiling
from s2s.calling.dispatch import Dispatcher, Version
from s2s.calling.options import JACOBIAN_MODES, Form, Options, check_backend
from s2s.calling.warner import Warner
from s2s.environment.describe import describe, is_code
from s2s.environment.matching import is_compound
from s2s.environment.observe import World
from s2s.environment.signatures import (
    Wrt,
    is_single,
    name_of,
    parameter_names,
    signature_of,
    with_positions,
)
from s2s.errors import OtherMode, UsageError, ZeroDerivativeWarning
from s2s.ir.recursion import on_users_thread
from s2s.ir.types import Known

MAX_VERSIONS = 64
_ANY_CALL = inspect.signature(lambda *args, **kwargs: None)


class Derivative:
    """A derivative of `function`, with the same signature."""

    def __init__(
        self,
        function: Any,
        kind: str,
        wrt: Wrt = 0,
        backend: str = "numpy",
        has_aux: bool = False,
        mode: str = "auto",
        sparse: bool = False,
        checkpoint: bool = False,
    ) -> None:
        check_backend(backend)
        if mode not in JACOBIAN_MODES:
            raise ValueError(f"unknown mode {mode!r}; choose from {', '.join(JACOBIAN_MODES)}")
        self._arguments = function, kind, wrt, backend, has_aux, mode, sparse, checkpoint
        self.function, self.wrt = function, tuple(wrt) if isinstance(wrt, list) else wrt
        self._signature, self._name = signature_of(function), name_of(function)
        # What is compiled. `vmap` slices only the arguments that a call really passes.
        self._model: Any = self if kind == "vmap" else function
        self._signature = _ANY_CALL if kind == "vmap" else with_positions(self._signature, wrt)
        names = () if kind == "vmap" else parameter_names(self._signature, wrt, self._name)
        self.options = Options(
            kind,
            names,
            is_single(wrt),
            backend,
            has_aux,
            mode=mode,
            sparse=sparse,
            checkpoint=checkpoint,
        )
        self.__name__ = self.__qualname__ = f"{self._name}_{kind}"
        self.__signature__ = self._public_signature()
        self._versions: dict[Any, tuple[Version, Callable[..., Any]]] = {}
        self._latest: Version | None = None
        self._numbers_are_constant = True
        self._seen: dict[str, Form | None] = {}
        # A Jacobian is compiled only for the mode that runs; see `prelude/matrices.py`.
        self._mode = "undecided" if (kind, mode) == ("jacobian", "auto") else mode
        self._labelled: Any = None
        self._warner = Warner(self.__name__)
        # A bound method, a partial or a callable object holds data, so it is an argument too.
        hidden = [] if is_code(self._model) else [function]
        self._dispatcher = Dispatcher(
            self.__name__,
            self.__signature__,
            list(self._signature.parameters),
            hidden,
            self._find,
            self._change_mode,
        )
        self._dispatch = self._dispatcher.write()

    # Unlike a method, this adds no Python frame to a call.
    __call__ = property(attrgetter("_dispatch"))

    def __getstate__(self) -> dict[str, Any]:
        from s2s.calling.pickling import gather_sources

        return {"_pickled": (self._arguments, gather_sources(self.function))}

    def __getattr__(self, name: str) -> Any:
        """Finish unpickling, on first use. Until then the function may be only half rebuilt."""
        if "_pickled" in vars(self):
            on_users_thread(self._finish_unpickling)  # which may hold the lock already
        return object.__getattribute__(self, name)

    def _finish_unpickling(self) -> None:
        from s2s.calling.pickling import install_sources

        with compiling:
            if "_arguments" not in vars(self):
                arguments, sources = self._pickled
                install_sources(arguments[0], sources)
                Derivative.__init__(self, *arguments)

    def __repr__(self) -> str:
        return f"<s2s derivative {self.__name__}{self.__signature__}>"

    @property
    def source(self) -> str:
        """The module that the latest call ran, or before any call the one for any real input."""
        if self._latest:
            notes = "".join(f"# {note}\n" for note in self._latest.notes)
            return compiler().formatted(notes + self._latest.compiled.text)
        if self._model is self:
            return "# vmap writes its code at the first call, when it knows the arguments.\n"
        return compiler().formatted(compiler().generic_source(self.function, self.options))

    @cached_property
    def _numba_type_(self) -> Any:
        """Numba asks for this when jitted code refers to the derivative."""
        from s2s.calling.from_numba import numba_type_of

        return numba_type_of(self, self._versions_for_numba)

    def _versions_for_numba(self, /, *args: Any, **kwargs: Any) -> list[tuple[Any, ...]]:
        call = self.__signature__.bind(*args, **kwargs)
        call.apply_defaults()
        hidden = dict.fromkeys([self._model_name()] * (not is_code(self._model)), self._model)
        values = [*hidden.values(), *map(call.arguments.get, self._signature.parameters)]
        options = self.options._replace(backend="numba", from_numba=True)
        with compiling:
            world, compiled = self._cached_or_compiled(tuple(map(describe, values)), options)
        versions = cache.load(compiled, world).versions_for_numba()
        return [(*rest, f and (lambda given, f=f: f(given | hidden))) for *rest, f in versions]

    def _model_name(self) -> str:
        return "model_" if "model" in self._signature.parameters else "model"

    def _public_signature(self) -> inspect.Signature:
        params = list(self._signature.parameters.values())
        if self.options.kind in ("jvp", "hvp"):
            if "tangents" in self._signature.parameters:
                raise UsageError(
                    f"`{self._name}` takes `tangents` already; "
                    "wrap it in a function that supplies them"
                )
            params.append(Parameter("tangents", Parameter.KEYWORD_ONLY))
            params.sort(key=attrgetter("kind"))  # so that `**kwargs` stays last
        return inspect.Signature(params)

    def compile_for(self, *values: Any) -> None:
        """Raise now any refusal for arguments like these, given one for each parameter."""
        self._find(*values)

    def _find(self, *values: Any) -> Version:
        """The version for these arguments, which the next call will try first."""
        if "pandas" in sys.modules and (version := self._with_labels(values)):
            return version
        found = self._with_same_objects(values)
        if found is None:
            key = tuple(map(describe, values))
            found = self._versions.get(key)
            if found is None or not found[0].still_valid():
                found = self._add(key)
        self._latest, self._dispatch = found
        return found[0]

    def _with_labels(self, values: tuple[Any, ...]) -> Version | None:
        """The version for a call in which a `wrt` argument is or holds a pandas object."""
        from s2s.calling import labelled

        if self._labelled is None:
            self._labelled = labelled.Labelled(
                Derivative, self._arguments, self._signature, self.options
            )
        found = self._labelled.version(values)
        self._latest = found or self._latest
        return found

    def _with_same_objects(
        self, values: Sequence[Any]
    ) -> tuple[Version, Callable[..., Any]] | None:
        """A version for objects that differ from these only in what it does not rely on."""
        for key, found in list(self._versions.items()):
            version = found[0]
            if version.tests and version.fits(values) and version.still_valid():
                others = (k for k in range(len(key)) if k not in version.tests)
                if all(describe(values[k]) == key[k] for k in others):
                    return found
        return None

    def _add(self, key: tuple[Any, ...]) -> tuple[Version, Callable[..., Any]]:
        """A version and its dispatcher, made now unless another thread has just made them."""
        with compiling:
            if found := self._versions.get(key):
                if found[0].still_valid():
                    return found
                # A global has changed, and may again. So from now on read numbers at each call.
                self._numbers_are_constant = False
            if len(self._versions) >= MAX_VERSIONS:
                del self._versions[next(iter(self._versions))]
            version = self._load(key)
            found = self._versions[key] = version, self._dispatcher.write(version, key)
            return found

    def _load(self, descriptions: tuple[Any, ...]) -> Version:
        options = self.options._replace(mode=self._mode)
        if options.mode == "undecided" and options.backend == "numba":
            options = options._replace(backend="auto")  # it only runs the model, and only once
        world, compiled = self._cached_or_compiled(descriptions, options)
        for file, line, message in compiled.doubts:
            warnings.warn_explicit(message, ZeroDerivativeWarning, file, line)
        module = self._module(compiled, world)
        version = Version.of(module, compiled, world)
        names = [None] * len(self._dispatcher.hidden) + list(self._dispatcher.described)
        constants = (k for k, name in enumerate(names) if name not in self.options.wrt)
        version.expect({k: descriptions[k] for k in constants if is_compound(descriptions[k])})
        if compiled.estimate:
            self._supervise(version, module, world, descriptions, options)
        return version

    def _module(self, compiled: cache.Compiled, world: World) -> ModuleType:
        module = cache.load(compiled, world)
        vars(module)["when_guess_fails"] = self._learn
        return module

    def _learn(self, label: str, form: Form | None) -> None:
        """Have the next call compile for what an unknown call has given, but only once for each."""
        if label not in self._seen:
            self._seen[label] = form
            self._versions, self._dispatch = {}, self._dispatcher.write()

    def _change_mode(self, wanted: OtherMode) -> Callable[..., Any]:
        """The mode only ever widens, so calls that alternate do not keep compiling."""
        with compiling:
            (mode,) = wanted.args
            if self._mode == "undecided" or mode == "auto" != self._mode:
                self._mode = mode
                self._versions, self._dispatch = {}, self._dispatcher.write()
            return self._dispatch

    def _supervise(
        self,
        version: Version,
        module: ModuleType,
        world: World,
        descriptions: tuple[Any, ...],
        options: Options,
    ) -> None:
        """Put before a version what chooses its back end, or what warns if it is slow."""
        from s2s.calling.automatic import Automatic
        from s2s.calling.slowness import Watch

        if options.backend == "auto":
            options = options._replace(backend="numba")
            with_numba = partial(self._cached_or_compiled, descriptions, options)
            Automatic(version, module, world, with_numba, self._module, self._warner)
        else:
            Watch(version, module, world, self._warner)

    def _cached_or_compiled(
        self, descriptions: tuple[Any, ...], options: Options
    ) -> tuple[World, cache.Compiled]:
        options = options._replace(seen=tuple(self._seen.items()) * (options.backend == "numba"))
        known = Known(self._model) if is_code(self._model) else None
        new_world = partial(World, (known, descriptions), self._numbers_are_constant)
        params = self._signature.parameters.values()
        shape = [(p.name, p.kind.value, p.default is p.empty) for p in params]
        world = new_world()
        key = cache.key_for(world.fingerprint, tuple(options), shape, self._numbers_are_constant)
        for compiled in cache.entries(key):
            if world.replay(compiled.log):
                return world, compiled
            world = new_world()
        compiled = self._compile(descriptions, options, world)
        cache.store(key, compiled)
        return world, compiled

    def _compile(
        self, descriptions: tuple[Any, ...], options: Options, world: World
    ) -> cache.Compiled:
        function, signature = self._model, self._signature
        if not is_code(function):  # it is passed as the first argument
            first = Parameter(self._model_name(), Parameter.POSITIONAL_ONLY)
            params = [first, *signature.parameters.values()]
            function, signature = None, signature.replace(parameters=params)
        return compiler().compile_call(
            function, self._name, signature, options, list(descriptions), world
        )
