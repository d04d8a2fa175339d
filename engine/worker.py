"""Start one of the engine's modules in a process that will also run a user's script.

Users often have an engine.py of their own, so the package is loaded under a name that cannot collide.
"""

import gc
import importlib
import importlib.util
import sys
from pathlib import Path

PACKAGE = "_gradclinic_engine"


def command(module: str, *args: str) -> list[str]:
    """The command line that calls `main()` of `module`, such as "probe.main", with `args` in sys.argv[1:]."""
    return [sys.executable, "-P", __file__, module, *args]


def _start() -> None:
    spec = importlib.util.spec_from_file_location(PACKAGE, Path(__file__).with_name("__init__.py"))
    assert spec and spec.loader
    sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[PACKAGE])
    gc.disable()  # Loading torch makes little garbage, and looking for it takes a fifth of the time.
    try:
        module = importlib.import_module(f"{PACKAGE}.{sys.argv.pop(1)}")
    except importlib.import_module(f"{PACKAGE}.errors").UserError as error:  # A torch that cannot be traced.
        sys.exit(str(error))
    gc.freeze()  # Nor need later collections, which our records bring on, go through all of torch.
    gc.enable()
    module.main()


if __name__ == "__main__":
    _start()
