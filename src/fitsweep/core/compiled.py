"""Just-in-time compilation of inner loops with numba, and their disk cache.

numba invalidates a cached kernel only when its source file changes, although flags, imported
constants and called kernels are compiled into it too. So each kernel's cache directory is named
by a hash of all of these. Identical kernels in two copies of the source, such as a workspace and
its queued experiments, then share one directory.
"""

import hashlib
import os
import shutil
import sysconfig
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, update_wrapper
from pathlib import Path
from pickle import UnpicklingError
from tempfile import TemporaryFile
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numpy as np
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])
_NUMBA_CONFIG_LOCK = threading.Lock()


def compile_kernel(function: Function) -> Function:
    """Compile with fused multiply-adds, keeping the order of operations.

    Parameters
    ----------
    function : callable
        A function that numba supports in nopython mode.
    """
    return cast(Function, _LazyKernel(function, "contract"))


def compile_reduction_kernel(function: Function) -> Function:
    """Compile with reassociation too, which sums need in order to be vectorized.

    Parameters
    ----------
    function : callable
        A function that numba supports in nopython mode.
    """
    return cast(Function, _LazyKernel(function, "contract", "reassoc", "nsz"))


def compile_strict_kernel(function: Function) -> Function:
    """Compile with strict IEEE 754 semantics, so that every operation rounds as written.

    Parameters
    ----------
    function : callable
        A function that numba supports in nopython mode.
    """
    return cast(Function, _LazyKernel(function))


class _LazyKernel:
    """A function that is compiled on its first call, when all of its globals are defined."""

    def __init__(self, function: Callable[..., Any], *fastmath_flags: str) -> None:
        update_wrapper(self, function)
        self.py_func, self.fastmath_flags = function, fastmath_flags
        # A callee that is not inlined exists twice, alone and optimized again within its caller,
        # and the copies round differently. Which one runs depends on whether the caller was cached.
        self.options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "forceinline": True}

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        try:
            return self.compiled(*arguments, **keywords)
        except (EOFError, UnpicklingError):  # a truncated cache file; the kernel has not run
            self.clear_cache()
            return self.compiled(*arguments, **keywords)

    @cached_property
    def referenced_names(self) -> list[str]:
        """The names of the globals and attributes that the function uses."""
        return sorted(
            {name for code in _walk_code(self.py_func.__code__) for name in code.co_names}
        )

    @cached_property
    def callees(self) -> dict[str, "_LazyKernel"]:
        """The kernels that the function calls, by name."""
        values = {name: self.py_func.__globals__.get(name) for name in self.referenced_names}
        return {name: value for name, value in values.items() if isinstance(value, _LazyKernel)}

    @cached_property
    def digest(self) -> str:
        """A hash of the loaded bytecode, since the source file may have changed after import."""
        function, names = self.py_func, self.referenced_names
        scope = function.__globals__
        modules = [scope[name] for name in names if isinstance(scope.get(name), ModuleType)]
        constants = [
            (name, value.tolist() if isinstance(value, np.ndarray) else value)
            for namespace in (scope, *map(vars, modules))
            for name in names
            if isinstance(
                value := namespace.get(name), int | float | tuple | np.number | np.ndarray
            )
        ]
        bytecode = [
            (
                code.co_code,
                code.co_names,
                code.co_varnames,
                [literal for literal in code.co_consts if not isinstance(literal, CodeType)],
            )
            for code in _walk_code(function.__code__)
        ]
        definition = function.__module__, bytecode, function.__defaults__, constants
        callee_digests = [callee.digest for callee in self.callees.values()]
        key = definition, self.options, self.fastmath_flags, callee_digests
        return hashlib.sha256(repr(key).encode()).hexdigest()[:20]

    @cached_property
    def cache_directory(self) -> Path | None:
        """A directory under the first writable cache root. With none, each process compiles."""
        configured_roots = [Path(root)] if (root := os.getenv("NUMBA_CACHE_DIR")) else []
        environment_root = Path(sysconfig.get_path("purelib"), "__pycache__")
        name = f"{self.py_func.__name__}-{self.digest}"
        for cache_root in (*configured_roots, environment_root, user_cache_path()):
            directory = Path(cache_root, "fitsweep", name).absolute()
            with suppress(OSError):
                directory.mkdir(parents=True, exist_ok=True)
                TemporaryFile(dir=directory).close()
                return directory
        return None

    @cached_property
    def compiled(self) -> Callable[..., Any]:
        """The numba dispatcher."""
        import numba

        compiled_callees = {name: callee.compiled for name, callee in self.callees.items()}
        function = FunctionType(
            self.py_func.__code__,
            self.py_func.__globals__ | compiled_callees,
            argdefs=self.py_func.__defaults__,
        )
        vars(function)["cache_directory"] = self.cache_directory
        decorator = numba.njit(
            cache=bool(self.cache_directory), fastmath=set(self.fastmath_flags), **self.options
        )
        # The setting is restored, so that other users of numba keep their own locators.
        config: Any = numba.config
        with _NUMBA_CONFIG_LOCK:
            previous_locators = config.CACHE_LOCATOR_CLASSES
            config.CACHE_LOCATOR_CLASSES = f"{__name__}.{_CacheLocator.__name__}"
            try:
                return decorator(function)
            finally:
                config.CACHE_LOCATOR_CLASSES = previous_locators

    def clear_cache(self) -> None:
        """Delete the cache directories of this kernel and of its callees."""
        if self.cache_directory:
            shutil.rmtree(self.cache_directory, ignore_errors=True)
        for callee in self.callees.values():
            callee.clear_cache()


def _walk_code(code: CodeType) -> Iterator[CodeType]:
    """Yield `code` and the code of its nested functions and comprehensions."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _walk_code(constant)


@dataclass(frozen=True)
class _CacheLocator:
    """The interface that numba requires of a class in NUMBA_CACHE_LOCATOR_CLASSES."""

    directory: Path

    @classmethod
    def from_function(cls, function: Any, source_path: str) -> "_CacheLocator":
        return cls(function.cache_directory)

    def ensure_cache_path(self) -> None:
        self.directory.mkdir(parents=True, exist_ok=True)

    def get_cache_path(self) -> str:
        return str(self.directory)

    def get_source_stamp(self) -> str:
        return self.directory.name

    def get_disambiguator(self) -> str:
        return "kernel"
