"""Numba decorators for the whole project, and every use of a private Numba option."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import caching
from numba.cpython.unsafe.numbers import trailing_zeros as trailing_zeros

from language.source_hash import find_imported_files, hash_sources

Function = TypeVar("Function", bound=Callable[..., object])


class _ImportAwareLocator:
    """Cache locator mixin that invalidates a kernel when any module that it imports changes.

    Numba's own stamp covers only the kernel's file, although the machine code includes the
    functions and constants of other files.
    """

    _py_file: str

    def get_source_stamp(self) -> str:
        return hash_sources(self._py_file)

    @classmethod
    def from_function(cls, function: object, path: str) -> Any:
        """Return None for another package's function, so that Numba's own locators handle it."""
        return (
            cast(Any, super()).from_function(function, path) if find_imported_files(path) else None
        )


# Numba's order: NUMBA_CACHE_DIR, __pycache__, then the user's cache directory. Numba ignores this
# list if NUMBA_CACHE_LOCATOR_CLASSES is set.
caching.CacheImpl._locator_classes[:0] = [
    type(locator.__name__, (_ImportAwareLocator, locator), {})
    for locator in (
        caching.UserProvidedCacheLocator,
        caching.InTreeCacheLocator,
        caching.UserWideCacheLocator,
    )
]


def _compile_lazily(function: Function, **options: object) -> Function:
    return cast(Function, njit(error_model="numpy", **options)(function))


def jit_kernel(function: Function) -> Function:
    """Compile on first call and cache on disk. Releases the GIL, so Kafka heartbeats continue."""
    return _compile_lazily(function, nogil=True, cache=True)


def jit_fastmath(function: Function) -> Function:
    """Like `jit_kernel`, but allow floating-point sums to be reordered so that they vectorize."""
    flags = {"reassoc", "contract", "arcp", "nsz"}
    return _compile_lazily(function, nogil=True, cache=True, fastmath=flags)


def jit_no_refcount(function: Function) -> Function:
    """Compile a kernel's helper without reference counting. The helper must not allocate.

    Counting references to array arguments would cost more than a short function does.
    """
    return _compile_lazily(function, _nrt=False, no_cfunc_wrapper=True)


def jit_inline(function: Function) -> Function:
    """Like `jit_no_refcount`, but always inlined, and not callable from Python.

    A real call would spill the SIMD registers and copy each array descriptor.
    """
    return _compile_lazily(
        function, forceinline=True, _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True
    )
