# SPDX-License-Identifier: MIT
"""What ext/codec.c leaves to pickle. multiprocessing's reducers apply, so PyTorch's do too.

A message is the number of large buffers, their sizes, the buffers, and then the pickle.
"""

from __future__ import annotations

import copyreg
import io
import pickle
import struct
import sys
from multiprocessing.reduction import ForkingPickler
from types import FunctionType as FunctionType, SimpleNamespace  # noqa: F401

from ._sluice import as_writable, copy_block

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

LARGE_BUFFER = 256 << 10
NO_BUFFERS = struct.pack("I", 0)
MAX_GLOBALS = 1024

# These change as modules are imported.
COPYREG_REDUCERS = copyreg.dispatch_table  # type: ignore[attr-defined]
EXTRA_REDUCERS = ForkingPickler._extra_reducers  # type: ignore[attr-defined]


def _reduce_array(array: Any) -> Any:
    """Before Python 3.14, multiprocessing delivers even a read-only array as a writable one."""
    rebuild, arguments, *state = array.__reduce_ex__(5)
    if not array.flags.writeable and isinstance(arguments[0], pickle.PickleBuffer):
        arguments = (pickle.PickleBuffer(as_writable(arguments[0].raw())), *arguments[1:])
    return rebuild, arguments, *state


class _Dumper:
    """A pickler that is used again, since making one takes longer than most pickling."""

    def __init__(self) -> None:
        self.parts: list[Any] = [NO_BUFFERS]
        self.buffers: list[memoryview] = []
        self.numpy = sys.modules.get("numpy")
        self.reducers = dict(COPYREG_REDUCERS), dict(EXTRA_REDUCERS)
        table = self.reducers[0] | self.reducers[1]
        if pickle.DEFAULT_PROTOCOL < 5 and self.numpy and hasattr(self.numpy, "ndarray"):
            table.setdefault(self.numpy.ndarray, _reduce_array)
        file: Any = SimpleNamespace(write=self.parts.append)
        self.pickler: Any = pickle.Pickler(file, 5, buffer_callback=self.is_in_band)
        self.pickler.dispatch_table = table

    def is_in_band(self, buffer: pickle.PickleBuffer) -> bool:
        view = buffer.raw()
        if len(view) < LARGE_BUFFER:
            return True
        self.buffers.append(view)
        return False


_idle_dumpers: list[_Dumper] = []


def dumps(obj: Any) -> list[Any]:
    """The parts of a message. Large buffers are not copied."""
    try:
        dumper = _idle_dumpers.pop()
    except IndexError:
        dumper = _Dumper()
    if (dumper.reducers != (COPYREG_REDUCERS, EXTRA_REDUCERS)
            or dumper.numpy is not sys.modules.get("numpy")):
        dumper = _Dumper()
    buffers = dumper.buffers
    try:
        dumper.pickler.dump(obj)
        parts = dumper.parts.copy()
        if buffers:
            sizes = struct.pack(f"{len(buffers) + 1}I", len(buffers), *map(_size, buffers))
            parts[:1] = sizes, *buffers
    finally:
        del dumper.parts[1:], buffers[:]
        dumper.pickler.memo = {}
    _idle_dumpers.append(dumper)
    return parts


def _size(buffer: memoryview) -> int:
    """One that does not fit makes the message too large, which the channel then says."""
    return min(len(buffer), 0xFFFFFFFF)


def loads(message: memoryview) -> Any:
    if message[:4] == NO_BUFFERS:
        return pickle.loads(message[4:])
    (count,) = struct.unpack_from("I", message)
    start = 4 + 4 * count
    buffers = []
    for size in struct.unpack_from(f"{count}I", message, 4):
        buffers.append(copy_block(message[start:start + size]))
        start += size
    return pickle.loads(message[start:], buffers=buffers)


# A function or class at the top of a module travels as a key, b"MODULE NAME". As in pickle, both
# sides look up the name each time: only where to look is remembered.
global_keys: dict[object, bytes] = {}
global_places: dict[bytes, tuple[dict[str, Any], str]] = {}


def _name_global(obj: Any) -> bool:
    module, name = getattr(obj, "__module__", None), obj.__qualname__
    namespace = getattr(sys.modules.get(module or ""), "__dict__", {})
    if namespace.get(name) is not obj or " " in name:
        return False
    if len(global_keys) >= MAX_GLOBALS:
        global_keys.clear()
    global_keys[obj] = f"{module} {name}".encode()
    global_places[global_keys[obj]] = namespace, name
    return True


def find_global(key: bytes) -> Any:
    module, name = key.decode().rsplit(" ", 1)
    obj = pickle.Unpickler(io.BytesIO(), fix_imports=False).find_class(module, name)
    global_places[key] = getattr(sys.modules[module], "__dict__", {}), name
    return obj


# A record is an object that pickle would send as just its class and its __dict__, or a named tuple.
# Each class that is known has None if it makes no records, or else its bases' namespaces with their
# sizes, which tell if a method has been added since.
record_classes: dict[type, tuple[tuple[Any, int], ...] | None] = {}
_HOOKS = {"__reduce__", "__reduce_ex__", "__getstate__", "__setstate__", "__getnewargs__",
          "__getnewargs_ex__", "__getattr__", "__getattribute__", "__class__"}


def _is_record(obj: Any) -> bool:
    cls = type(obj)
    if cls in COPYREG_REDUCERS or cls in EXTRA_REDUCERS:
        return False
    namespaces = [vars(base) for base in cls.__mro__ if base not in (object, tuple)]
    hooks = [names[hook] for names in namespaces for hook in _HOOKS.intersection(names)]
    if isinstance(obj, tuple):
        return (not hasattr(obj, "__dict__") and len(hooks) == 1
                and getattr(hooks[0], "__module__", None) == "collections")
    if hooks or not hasattr(obj, "__dict__") or any(names.get("__slots__") for names in namespaces):
        return False
    try:
        return bool(obj.__reduce_ex__(5)[3:] == (None, None))
    except TypeError:  # It has state in C.
        return False


def learn(obj: Any) -> None:
    """Note how the next such function, class or record can be sent without pickle."""
    if type(obj) in (FunctionType, type(len), type):
        _name_global(obj)
        return
    if len(record_classes) >= MAX_GLOBALS:
        record_classes.clear()
    cls = type(obj)
    is_record = _is_record(obj) and _name_global(cls)
    sizes = tuple((vars(base), len(vars(base))) for base in cls.__mro__[:-1])
    record_classes[cls] = sizes if is_record else None


def make_record(cls: Any, fields: Any) -> Any:
    if type(fields) is tuple:
        return cls.__new__(cls, *fields)
    obj = cls.__new__(cls)
    if fields and hasattr(obj, "__setstate__"):  # The sender may have an older class.
        obj.__setstate__(fields)
    else:
        obj.__dict__.update(fields)
    return obj
