"""The project's one set of Numba options, and a disk cache that is safe to rely on."""

import gc
import hashlib
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from functools import cache, wraps
from pathlib import Path
from typing import Any, TypeVar, cast, get_args

import numba
from numba.core import event
from numba.extending import overload, register_jitable
from numpy.typing import NDArray

from .simd import LANES

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# "reassoc" lets sums vectorise. Full fastmath would also delete the tests for NaN.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract"}}
_INLINED: Any = {"forceinline": True, **_OPTIONS}


def _sources_digest() -> str:
    folder, digest = Path(__file__).parent, hashlib.sha256()
    for source in sorted(folder.rglob("*.py")):
        if not source.name.startswith("."):  # An editor's lock file may be a dangling link.
            digest.update(source.relative_to(folder).as_posix().encode() + source.read_bytes())
    return digest.hexdigest()[:12]


# What changes a kernel's code without Numba's cache noticing: its callees in other files, the
# vector width and bounds checks. It goes into the cache files' names.
_SOURCES = _sources_digest()
_STAMP = f"{_SOURCES}x{LANES}{'b' * bool(vars(numba.config)['BOUNDSCHECK'])}"
_kernels: set[Any] = set()


def kernel(function: Function) -> Function:
    """Called from Python: compiled on first use, run without the GIL, cached where possible."""
    return _dispatcher(function, _OPTIONS)


def strict_kernel(function: Function) -> Function:
    """A kernel that rounds each operation as it is written, and so as NumPy would."""
    return _dispatcher(function, _OPTIONS | {"fastmath": False})


def _dispatcher(function: Function, options: dict[str, Any]) -> Function:
    result, name = function.__annotations__.get("return"), function.__qualname__
    if hasattr(result, "_fields"):
        # A Ctrl-C that lands while Numba builds one crashes the interpreter.
        raise TypeError(f"The kernel {name} must return a plain tuple, not a named one.")
    function.__qualname__ += f"_{_STAMP}"
    try:
        dispatcher = numba.njit(function, cache=True, nogil=True, **options)
    except RuntimeError:  # No folder is writable, so each process compiles for itself.
        dispatcher = numba.njit(function, nogil=True, **options)
    _kernels.add(dispatcher)
    if Array not in get_args(result):
        return cast(Function, dispatcher)
    guarded = _passing_on_interrupts(function, dispatcher)
    guarded.__qualname__ = name  # By which it is pickled.
    return guarded


def _passing_on_interrupts(function: Function, dispatcher: Any) -> Function:
    """Numba runs Python code to hand back an array, so a waiting Ctrl-C is raised there. Inside a
    tuple it goes unchecked, and comes out as the cause of one or more SystemErrors."""

    @wraps(function)
    def call(*args: Any) -> Any:
        try:
            return dispatcher(*args)
        except SystemError as error:
            cause = error.__cause__
            while isinstance(cause, SystemError):
                cause = cause.__cause__
            if cause is None:
                raise
            raise cause from None

    @overload(call, strict=False, jit_options=_INLINED)
    def from_kernels(*args: Any) -> Any:
        return lambda *args: dispatcher(*args)

    return cast(Function, call)


def helper(function: Function) -> Function:
    """Compiled into the kernels that call it, which is quicker than compiling a kernel."""
    return register_jitable(**_OPTIONS)(function)


def inlined(function: Function) -> Function:
    """A helper so small that a call would cost more than its body."""
    return register_jitable(**_INLINED)(function)


def by_type(test: Callable[[Any], bool], if_true: Function, if_false: Function) -> Function:
    """One helper from two, chosen when compiling by a test of the first argument's Numba type."""

    def either(*args: Any) -> Any:
        return (if_true if test(numba.typeof(args[0])) else if_false)(*args)

    @overload(either, strict=False, jit_options=_INLINED)
    def choose(*args: Any) -> Any:
        return if_true if test(args[0]) else if_false

    return cast(Function, either)


def _is_ours(compile_event: event.Event) -> bool:
    """Whether a "numba:compile" event is about one of our kernels. All of a program's come here."""
    return compile_event.data["dispatcher"] in _kernels


@cache
def _clear_old_files(folder: str) -> None:
    """Those of other versions of the sources. Other machines' may share the folder, and stay."""
    for path in Path(folder).glob("*.nb[ic]"):
        if _SOURCES not in path.name:
            with suppress(OSError):
                path.unlink()


class _CacheGuard(threading.local):
    """Holds a lock on the cache folder from the start of a compilation until it is saved.

    Two processes that save different signatures of one function at once can pick the same
    file name, and later runs then load the wrong machine code.
    """

    def __init__(self) -> None:
        self.depth = 0
        self.held: ExitStack | None = None

    def take(self, folder: str | None) -> None:
        if self.held is None and folder is not None:
            from filelock import FileLock

            self.held = ExitStack()
            if gc.isenabled():  # Collections would take a sixth of the compiler's time.
                gc.disable()
                self.held.callback(gc.enable)
            with suppress(OSError, NotImplementedError):  # A file system without locks.
                self.held.enter_context(FileLock(Path(folder) / "compile.lock"))
            _clear_old_files(folder)

    def leave(self) -> None:
        self.depth = max(self.depth - 1, 0)  # We may have been imported during a compilation.
        if self.depth == 0 and self.held is not None:
            self.held.close()
            self.held = None


class _Listener(event.Listener):
    """Calls `start` and `end` with the Numba events that it is registered for."""

    def __init__(self, start: Callable[[Any], Any], end: Callable[[Any], Any] = lambda _: None):
        self.start, self.end = start, end

    def on_start(self, happened: event.Event) -> None:
        self.start(happened)

    def on_end(self, happened: event.Event) -> None:
        self.end(happened)


_guard = _CacheGuard()


def _enter_compiler(_: event.Event) -> None:
    _guard.depth += 1


def _start_compiling(happened: event.Event) -> None:
    if _is_ours(happened):
        _guard.take(happened.data["dispatcher"].stats.cache_path)


# Numba saves after "compile" ends but before it lets go of its (re-entrant) compiler lock.
event.register("numba:compiler_lock", _Listener(_enter_compiler, lambda _: _guard.leave()))
event.register("numba:compile", _Listener(_start_compiling))


def on_first_compilation(call: Callable[[], Any]) -> AbstractContextManager:
    """Inside this block, `call` runs when the first kernel starts to compile."""
    once = cache(call)
    return event.install_listener(
        "numba:compile", _Listener(lambda happened: _is_ours(happened) and once())
    )
