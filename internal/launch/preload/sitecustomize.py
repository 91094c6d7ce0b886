"""Makes an interpreter import some modules, and then wait for its generation.

Python imports this module before it looks at its script. So the command line is the user's own, and
once this returns the script starts as it always does, with no frame of ours below it.

NSD_PRELOAD holds the modules, a semicolon, and the variables that change between generations.
"""

from __future__ import annotations

import gc
import os
import sys

ORDERS, READY = 3, 4  # descriptors
SETTING = "NSD_PRELOAD"
# C libraries read variables that start like this as they load, which Python cannot see.
READ_BY_C = ("OMP_", "MKL_", "OPENBLAS_", "KMP_", "PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF")
CUDA_ERROR_NOT_INITIALIZED = 3


def leave_search_path() -> None:
    """Hides this module from the script and from the interpreters that it starts."""
    folder = os.path.dirname(__file__)
    sys.path.remove(folder)
    sys.path_importer_cache.pop(folder, None)
    others = [entry for entry in os.environ.pop("PYTHONPATH").split(os.pathsep) if entry != folder]
    if others:
        os.environ["PYTHONPATH"] = os.pathsep.join(others)
    del sys.modules[__name__]


def script_folder() -> list[str]:
    """Returns what Python is going to put before sys.path."""
    script = sys.argv[0]
    if getattr(sys.flags, "safe_path", False):
        return []
    if script == "-m":
        return [os.getcwd()]
    if script in ("-c", "-", ""):
        return [""]
    return [os.path.abspath(script) if os.path.isdir(script) else os.path.dirname(os.path.realpath(script))]


def importing() -> str:
    """Returns the innermost module whose body is running."""
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return str(frame.f_globals.get("__name__"))


def has_started_cuda() -> bool:
    if "torch.cuda" in sys.modules and sys.modules["torch.cuda"].is_initialized():  # AMD's GPUs too
        return True
    if sys.platform != "linux":
        return False
    with open("/proc/self/maps", "rb") as maps:
        if b"/libcuda.so" not in maps.read():
            return False
    import ctypes

    return ctypes.CDLL("libcuda.so.1").cuDeviceGetCount(ctypes.byref(ctypes.c_int())) not in (
        CUDA_ERROR_NOT_INITIALIZED,
        34,  # the toolkit's stub, with no driver behind it
    )


def preload(module: str, changing: list[str]) -> set[str]:
    """Imports a module, or refuses it. Returns the variables that it has read."""
    readers: dict[str, str] = {}
    environ = type(os.environ)
    lookup = environ.__getitem__
    marker = os.urandom(8).hex()  # only a copy of the whole environment holds on to it

    def watched(self: os._Environ[str], key: str) -> str:
        readers[os.fsdecode(key)] = importing()
        return marker if key == SETTING else lookup(self, key)

    environ.__getitem__ = watched  # type: ignore[method-assign]
    references = sys.getrefcount(marker)
    try:
        __import__(module)
    except (Exception, SystemExit) as error:
        sys.exit(f"cannot import {module}: {type(error).__name__}: {error}")
    finally:
        environ.__getitem__ = lookup  # type: ignore[method-assign]
    for name in changing:
        if name in readers:
            sys.exit(f"{module} is refused: {readers[name]} reads {name}, which changes between generations")
    if SETTING in readers:
        gc.collect()
        if sys.getrefcount(marker) > references:
            sys.exit(
                f"{module} is refused: it keeps a copy of the environment, which changes between generations"
            )
        return readers.keys() - os.environ.keys()  # to go through all that are set is not to heed them
    return set(readers)


def await_variables() -> None:
    """Takes NAME=VALUE entries, each ended by a zero byte, up to an empty one."""
    orders = b""
    while not orders.endswith(b"\0\0"):
        more = os.read(ORDERS, 1 << 16)
        if not more:  # the launcher has gone
            os._exit(1)
        orders += more
    os.close(ORDERS)
    for entry in orders[:-2].split(b"\0"):
        name, _, value = entry.partition(b"=")
        os.environb[name] = value


def packages_used(by: set[str]) -> set[str]:
    """Returns the packages from which those modules have taken a name."""
    values = [value for name in by for value in getattr(sys.modules[name], "__dict__", {}).values()]
    origins = [
        value.__name__ if issubclass(type(value), type(sys)) else getattr(value, "__module__", "")
        for value in values
        if issubclass(type(value), type(sys)) or callable(value)
    ]
    return {str(origin).partition(".")[0] for origin in origins}


def refuse_late_settings(read: set[str], modules: list[str]) -> None:
    """Stops a script that sets a variable above its imports, where a cold start would have heeded it."""
    environ = type(os.environ)
    store, remove = environ.__setitem__, environ.__delitem__
    loaded = sys.modules.keys() - {"__main__"}
    packages = {module.partition(".")[0] for module in modules}

    def check(name: str, value: str | None) -> None:
        if not (name in read or name.startswith(READ_BY_C)) or os.environ.get(name) == value:
            return
        frame = sys._getframe(2)
        while frame.f_back and frame.f_globals.get("__name__") in ("os", "collections.abc"):
            frame = frame.f_back
        by_library = frame.f_globals.get("__name__") != "__main__" and "-packages" in frame.f_code.co_filename
        if not by_library and not packages <= packages_used(by=sys.modules.keys() - loaded):
            sys.exit(f"nsd: the script sets {name} too late for --preload's imports; set it before nsd run")

    def checked_store(self: os._Environ[str], key: str, value: str) -> None:
        check(os.fsdecode(key), os.fsdecode(value))
        store(self, key, value)

    def checked_remove(self: os._Environ[str], key: str) -> None:
        check(os.fsdecode(key), None)
        remove(self, key)

    environ.__setitem__, environ.__delitem__ = checked_store, checked_remove  # type: ignore[method-assign]


def stand_by() -> None:
    modules, changing = (part.split() for part in os.environ[SETTING].split(";"))
    os.set_inheritable(ORDERS, False)
    os.set_inheritable(READY, False)
    read: set[str] = set()
    first = script_folder()
    sys.path[:0] = first
    for module in modules:
        read.update(preload(module, changing))
        if has_started_cuda():
            sys.exit(f"{module} is refused: it starts CUDA as it is imported")
    for folder in first:
        sys.path.remove(folder)
    del os.environ[SETTING]
    os.write(READY, b"\n")
    os.close(READY)
    await_variables()
    if sys.stdin and sys.stdin.seekable():
        sys.stdin.buffer.tell()  # the launcher has rewound it, and the buffer remembers where it was
    refuse_late_settings(read, modules)


try:
    leave_search_path()
    import sitecustomize  # noqa: F401  # the installation's own; Python expects it to be missing
finally:
    try:
        stand_by()
    except BaseException as failure:  # after which Python would go on to the script
        print(failure if isinstance(failure, SystemExit) else repr(failure), file=sys.stderr, flush=True)
        os._exit(1)
