"""What to do about a module that the script cannot import."""

import re
import shlex
import subprocess
import sys

_MISSING = re.compile(r"No module named '([\w.]+)'")
_DISTRIBUTIONS = {
    "bs4": "beautifulsoup4",
    "cv2": "opencv-python",
    "dotenv": "python-dotenv",
    "hydra": "hydra-core",
    "mpl_toolkits": "matplotlib",
    "PIL": "pillow",
    "pylab": "matplotlib",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}
# Nearly always a file of the user's own. A package of such a name is a stranger's.
_OWN = re.compile(
    r"my_\w+|(?:\w+_)?utils?|(?:model|net|network|config|loader|dataloader|helper|layer|module|agent|env|metric|tool)s?"
    r"|data|dataset|data_loader|loss|losses|train|trainer|options|replay_buffer|common|core|src|lib|main",
    re.IGNORECASE,
)


def remedy(message: str, torch_version: str, sandboxed: bool) -> str:
    name = found[1] if (found := _MISSING.search(message)) else ""
    if name in ("google", "google.colab"):
        return "That module exists only in Colab. Remove the lines that use it."
    if not name or "." in name:
        return "The package that should hold it is installed. Check the spelling, and the package's version."
    own = "paste its code in, or use `gradclinic check` in its folder." if sandboxed else "put it beside the script."
    if _OWN.fullmatch(name):
        return f"If it is a file of yours, {own}"
    words = [sys.executable, "-m", "pip", "install", _DISTRIBUTIONS.get(name, name)]
    if name.startswith("torch") and torch_version:  # These would otherwise bring a torch of their own.
        words.append(f"torch=={torch_version.partition('+')[0]}")
    command = subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)
    return f"If it is a file of yours, {own} If it is a package, install it and run again:\n\n{command}"
