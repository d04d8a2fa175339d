"""Clear errors for what scripts commonly try and the sandbox does not allow. These explain; the kernel enforces."""

import multiprocessing.process
import os
import socket
import subprocess
from collections.abc import Callable
from typing import Any, NoReturn

from torch.utils.data import DataLoader

NO_NETWORK = "The sandbox has no network. Make the data in the script, or run `gradclinic check` on your own machine."
NO_PROCESSES = "A script in the sandbox cannot start other processes."
NO_WORKERS = "DataLoader workers are processes, which a script in the sandbox cannot start. Set num_workers=0."


class RefusedError(PermissionError):
    """The script tried something that the sandbox does not allow."""


def _refuse(message: str) -> Callable[..., NoReturn]:
    def refused(*_: object, **__: object) -> NoReturn:
        raise RefusedError(message)

    return refused


def install() -> None:
    iterate = DataLoader.__iter__

    def iterate_without_workers(loader: DataLoader[Any]) -> Any:
        if loader.num_workers:
            raise RefusedError(NO_WORKERS)
        return iterate(loader)

    for owner, name, replacement in (
        (DataLoader, "__iter__", iterate_without_workers),
        (socket.socket, "__init__", _refuse(NO_NETWORK)),
        (socket, "getaddrinfo", _refuse(NO_NETWORK)),
        (subprocess.Popen, "__init__", _refuse(NO_PROCESSES)),
        (multiprocessing.process.BaseProcess, "start", _refuse(NO_PROCESSES)),
        (multiprocessing, "Pool", _refuse(NO_PROCESSES)),
        (os, "fork", _refuse(NO_PROCESSES)),
        (os, "system", _refuse(NO_PROCESSES)),
    ):
        if hasattr(owner, name):
            setattr(owner, name, replacement)
