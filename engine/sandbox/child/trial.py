"""Prepare a process to try the user's own script: everything is real, except that its writes go to an overlay."""

import builtins
import bz2
import functools
import genericpath
import glob
import inspect
import io
import os
import random
import shutil
import sqlite3
import sys
import tarfile
import tempfile
import threading
import urllib.parse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy
import torch

from .. import scratch
from .overlay import WRITING, Overlay

Function = Callable[..., Any]


class _Inside(threading.local):
    overlay = False  # The overlay itself works on the real file system.


_inside = _Inside()


def enter(folder: Path, threads: int) -> None:
    temporary = folder / "tmp"
    temporary.mkdir()
    os.environ["TMPDIR"] = tempfile.tempdir = str(scratch.by_short_name(folder) / "tmp")
    sys.dont_write_bytecode = True
    torch.set_num_threads(threads)
    fix_random_state()
    overlay = Overlay(folder / "files", temporary)
    _redirect_os(overlay)
    _redirect_path_tests()
    _redirect_libraries(overlay)


def fix_random_state() -> None:
    """Trials are compared with each other, so they need the same random numbers even if the script sets no seed."""
    random.seed(0)
    numpy.random.seed(0)
    torch.manual_seed(0)
    # Where default_rng() and gymnasium get their entropy.
    numpy.random.bit_generator.randbits = random.Random(0).getrandbits  # type: ignore[attr-defined]


def outside_view(function: Function, *args: Any, **options: Any) -> Any:
    """Call `function` on the real file system."""
    _inside.overlay = True
    try:
        return function(*args, **options)
    finally:
        _inside.overlay = False


def _is_path(value: object) -> bool:
    return isinstance(value, str | bytes | os.PathLike)


def _redirect_os(view: Overlay) -> None:
    def redirect(name: str, replacement: Function, paths: tuple[str, ...] = ("path",), changes: bool = True) -> None:
        real = getattr(os, name, None)
        if real is None:
            return

        @functools.wraps(real)
        def redirected(*args: Any, **options: Any) -> Any:
            if _inside.overlay or (not changes and outside_view(view.untouched)):
                return real(*args, **options)
            args += tuple(options.pop(key) for key in paths[len(args) :] if key in options)
            names = args[: len(paths)] or (".",)
            by_descriptor = any(value is not None for key, value in options.items() if key.endswith("dir_fd"))
            if by_descriptor or not all(map(_is_path, names)):
                if changes and (name != "open" or (args[1] if args[1:] else options["flags"]) & WRITING):
                    raise PermissionError(f"os.{name} by file descriptor is not possible in a trial run")
                return real(*args, **options)
            options = {key: value for key, value in options.items() if not key.endswith("dir_fd")}
            try:
                return outside_view(replacement, *map(os.fsdecode, names), *args[len(paths) :], **options)
            except OSError as error:
                raise OSError(error.errno, error.strerror, os.fspath(names[0])) from None

        setattr(os, name, redirected)

    def at(name: str, locate: Callable[..., Path], follow: bool = True) -> Function:
        return lambda path, *args, **options: getattr(os, name)(
            locate(path, follow=options.get("follow_symlinks", follow)), *args, **options
        )

    for name in ("stat", "access", "chdir", "listxattr", "getxattr"):
        redirect(name, at(name, view.readable), changes=False)
    for name in ("lstat", "readlink"):
        redirect(name, at(name, view.readable, follow=False), changes=False)
    for name in ("chmod", "chown", "chflags", "utime", "truncate", "setxattr", "removexattr"):
        redirect(name, at(name, view.writable))
    for name in ("lchmod", "lchown"):
        redirect(name, at(name, view.writable, follow=False))
    for name in ("mkdir", "mkfifo"):
        redirect(name, at(name, lambda path, follow: view.vacant(path)))
    redirect("listdir", view.listdir, changes=False)
    redirect("scandir", view.scandir, changes=False)
    redirect("open", view.open)
    redirect("unlink", view.unlink)
    redirect("remove", view.unlink)
    redirect("rmdir", view.rmdir)
    redirect("rename", view.replace, ("src", "dst"))
    redirect("replace", view.replace, ("src", "dst"))
    redirect("symlink", lambda src, dst, *_, **__: view.vacant(dst).symlink_to(src), ("src", "dst"))
    redirect("link", lambda src, dst, **_: os.link(view.writable(src), view.vacant(dst)), ("src", "dst"))
    getcwd = os.getcwd
    os.getcwd = lambda: getcwd() if _inside.overlay else outside_view(view.getcwd)


def _redirect_path_tests() -> None:
    """From Python 3.12, Windows has built-in versions of these, which never call os.stat."""
    for name in ("exists", "lexists", "isdir", "isfile", "islink"):
        setattr(os.path, name, getattr(genericpath, name, getattr(os.path, name)))
    if globber := vars(glob).get("_StringGlobber"):  # From 3.13, Path.glob keeps what it was imported with.
        for name, function in ("scandir", os.scandir), ("lstat", os.lstat), ("lexists", os.path.lexists):
            if inspect.isbuiltin(getattr(globber, name, None)):
                setattr(globber, name, staticmethod(function))  # type: ignore[arg-type]


def _redirect_libraries(view: Overlay) -> None:
    """Whatever reaches the file system without calling a function of `os` by name."""
    real_open = io.open

    def opener(path: str, flags: int) -> int:
        return os.open(path, flags, 0o666)

    @functools.wraps(real_open)
    def open_in_view(file: Any, *args: Any, **options: Any) -> Any:
        if len(args) < 7 and not options.get("opener"):
            options["opener"] = opener
        return real_open(file, *args, **options)

    def rmtree(path: Any, ignore_errors: bool = False, *handlers: Any, **options: Any) -> None:
        if options.get("dir_fd") is not None:
            raise PermissionError("shutil.rmtree by file descriptor is not possible in a trial run")
        try:
            outside_view(view.rmtree, os.fsdecode(path))
        except OSError:
            if not (ignore_errors or any(handlers) or any(options.values())):
                raise

    def database(name: str) -> str:
        if name in ("", ":memory:") or name.startswith("file::memory:") or "mode=memory" in name:
            return name
        address = urllib.parse.urlsplit(name) if name.startswith("file:") else None
        path = urllib.parse.unquote(address.path) if address else name
        view.writable(f"{path}-wal")  # It may hold the latest rows.
        copy = view.writable(path)
        return f"{copy.as_uri()}?{address.query}" if address else str(copy)

    def relocate(function: Function, position: int, keyword: str, locate: Callable[[str], object]) -> Function:
        def move(value: Any) -> Any:
            return str(outside_view(locate, os.fsdecode(value))) if _is_path(value) and not _inside.overlay else value

        @functools.wraps(function)
        def relocated(*args: Any, **options: Any) -> Any:
            if keyword in options:
                options[keyword] = move(options[keyword])
            return function(*(move(arg) if index == position else arg for index, arg in enumerate(args)), **options)

        return relocated

    overwritten = functools.partial(view.writable, keep=False)
    for owner, name in ((builtins, "open"), (io, "open"), (tarfile, "bltn_open"), (bz2, "_builtin_open")):
        setattr(owner, name, open_in_view)
    shutil.rmtree = rmtree  # type: ignore[assignment]
    if copy := getattr(winapi := sys.modules.get("_winapi"), "CopyFile2", None):  # For shutil.copy2 and Path.copy.
        vars(winapi)["CopyFile2"] = relocate(relocate(copy, 0, "", view.readable), 1, "", overwritten)
    sqlite3.connect = sqlite3.dbapi2.connect = relocate(sqlite3.connect, 0, "database", database)
    torch.save = torch.serialization.save = relocate(torch.save, 1, "f", overwritten)
    torch.load = torch.serialization.load = relocate(torch.load, 0, "f", view.readable)
    numpy.savetxt = relocate(numpy.savetxt, 0, "fname", overwritten)
    numpy.loadtxt = relocate(numpy.loadtxt, 0, "fname", view.readable)
    numpy.genfromtxt = relocate(numpy.genfromtxt, 0, "fname", view.readable)
    if hasattr(torch.jit, "load"):  # Torch 2.16 has no TorchScript.
        torch.jit.load = relocate(torch.jit.load, 0, "f", view.readable)
        for scripted in (vars(torch.jit)["ScriptModule"], vars(torch.jit)["RecursiveScriptModule"]):
            scripted.save = relocate(scripted.save, 1, "f", overwritten)
