"""Imports plugin files. Each folder is a private package, so that two of them may each have a `helpers.py`."""

from __future__ import annotations

import builtins
import contextlib
import functools
import hashlib
import importlib.machinery
import importlib.util
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from regraft.ir.ops import OpFacts, OpKey, collecting_definitions, put_in_force

_INSTALL_FOLDERS = {"site-packages", "dist-packages"}


def import_file(path: Path) -> ModuleType:
    """Run a Python file as a module, once for each content. It can import the files beside it by their names."""
    return _folder(path.resolve().parent).import_file(path)


@functools.cache
def _folder(path: Path) -> _Folder:
    return _Folder(path)


class _Folder:
    """Its modules get an `__import__` of their own, which also serves the imports inside their functions."""

    def __init__(self, path: Path) -> None:
        self._path, self._package = path, f"regraft_plugin_{_digest(bytes(path))}"
        self._builtins = {**vars(builtins), "__import__": self._import}
        self._definitions: dict[str, dict[OpKey, OpFacts]] = {}  # the ops that importing each module defines
        self._is_sibling = functools.cache(self._takes_sibling)
        package = sys.modules[self._package] = ModuleType(self._package)
        package.__path__ = [str(path)]

    def import_file(self, path: Path) -> ModuleType:
        source = path.read_bytes()
        name = f"{self._package}.file_{_digest(path.name.encode(errors='replace') + source)}"
        if name in sys.modules:
            return self._again(name)
        module = ModuleType(name)
        module.__file__, module.__package__ = str(path), self._package
        code = compile(source, str(path), "exec", dont_inherit=True)
        self._is_sibling.cache_clear()
        importlib.invalidate_caches()
        with self._on_search_path():
            return self._run(module, lambda: exec(code, vars(module)))

    @contextlib.contextmanager
    def _on_search_path(self) -> Iterator[None]:
        """For `importlib.import_module`, which does not ask `__import__`. What it finds here is hidden afterwards."""
        if any(Path(item).resolve() == self._path for item in sys.path):
            yield  # the program has made these files its own
            return
        entry, earlier = str(self._path), set(sys.modules)
        sys.path.append(entry)
        try:
            yield
        finally:
            sys.path[:] = [item for item in sys.path if item is not entry]  # the plugin may have added an equal one
            new = sys.modules.keys() - earlier
            own = {name for name in new if "." not in name and self._holds(sys.modules[name])}
            for name in new:
                if name.partition(".")[0] in own:
                    del sys.modules[name]

    def _holds(self, module: ModuleType | None) -> bool:
        spec = getattr(module, "__spec__", None)
        places = (spec.submodule_search_locations or [spec.origin]) if spec else ()
        return any(place and Path(place).parent == self._path for place in places)

    def _import(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        first = name.partition(".")[0]
        if level:
            full_name = importlib.util.resolve_name("." * level + name, (globals or {}).get("__package__"))
        elif self._is_sibling(first):
            full_name = f"{self._package}.{name}"
        else:
            return builtins.__import__(name, globals, locals, fromlist or (), level)
        module = self._module(full_name)
        if module is None:
            raise ModuleNotFoundError(f"No module named '{name}'", name=name)
        for member in fromlist or ():
            for item in getattr(module, "__all__", ()) if member == "*" else [member]:
                if not hasattr(module, item) or f"{full_name}.{item}" in self._definitions:
                    self._module(f"{full_name}.{item}")
        return module if fromlist else sys.modules[f"{self._package}.{first}"]

    def _takes_sibling(self, name: str) -> bool:
        """A file beside the plugin hides neither an installed package nor what the program has made of that file."""
        own = importlib.machinery.PathFinder.find_spec(name, [str(self._path)])
        if own is None or name in sys.stdlib_module_names or name == "regraft":
            return False
        imported = getattr(sys.modules.get(name), "__file__", None)
        if imported and own.origin and Path(imported).resolve() == Path(own.origin).resolve():
            return False
        other = importlib.machinery.PathFinder.find_spec(name, [item for item in sys.path if item != str(self._path)])
        origin = other.origin if other and other.origin else imported
        is_installed = origin is not None and not _INSTALL_FOLDERS.isdisjoint(Path(origin).parts)
        # A mere folder, such as one of models named `onnx`, gives way to any real module.
        return not is_installed and (own.origin is not None or origin is None)

    def _module(self, name: str) -> ModuleType | None:
        if name in sys.modules:
            return self._again(name)
        parent_name, _, last = name.rpartition(".")
        parent = self._module(parent_name)
        if name in sys.modules:  # its package has imported it
            return sys.modules[name]
        spec = importlib.machinery.PathFinder.find_spec(name, getattr(parent, "__path__", []))
        if spec is None:
            return None
        module = importlib.util.module_from_spec(spec)
        assert spec.loader is not None
        self._run(module, functools.partial(spec.loader.exec_module, module))
        setattr(parent, last, module)
        return module

    def _run(self, module: ModuleType, execute: Callable[[], object]) -> ModuleType:
        vars(module)["__builtins__"] = self._builtins
        sys.modules[module.__name__] = module
        try:
            with collecting_definitions() as defined:
                execute()
        except BaseException:
            del sys.modules[module.__name__]
            raise
        self._definitions[module.__name__] = defined
        return module

    def _again(self, name: str) -> ModuleType:
        """Its ops come back into force, since another plugin may have defined them otherwise in between."""
        put_in_force(self._definitions.get(name, {}))
        return sys.modules[name]


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]
