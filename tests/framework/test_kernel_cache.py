"""A cached kernel is used again until something that was built into it changes, in whichever file."""

import subprocess
import sys

FILES = {
    "constants.py": "from collections import namedtuple\nSHIFT = 1\nFACTOR = 2\nPair = namedtuple('Pair', 'a b')\n",
    "callee.py": """
from constants import FACTOR
from riskset.backend import kernel

@kernel
def scaled(x):
    return FACTOR * x
""",
    "caller.py": """
from callee import scaled
from constants import SHIFT, Pair
from riskset.backend import kernel

@kernel
def outer(pair):
    return defined_later(pair.a)

@kernel
def defined_later(x):
    return scaled(x) + SHIFT
""",
}


def test_a_kernel_is_compiled_again_only_when_another_file_changes_it(tmp_path):
    def run():
        """The kernel's answer, and whether it came from the cache."""
        code = "from caller import outer, Pair; print(outer(Pair(10, 20)), len(outer.stats.cache_hits))"
        done = subprocess.run([sys.executable, "-B", "-c", code], cwd=tmp_path, check=True, capture_output=True)
        return tuple(map(int, done.stdout.split()))

    def edit(name, old, new):
        (tmp_path / name).write_text((tmp_path / name).read_text().replace(old, new))

    for name, source in FILES.items():
        (tmp_path / name).write_text(source)
    assert run() == (2 * 10 + 1, False)
    assert run() == (2 * 10 + 1, True)
    edit("constants.py", "SHIFT = 1", "SHIFT = 5")
    assert run() == (2 * 10 + 5, False)
    edit("callee.py", "FACTOR * x", "FACTOR * x * x")
    assert run() == (2 * 100 + 5, False)
    edit("constants.py", "FACTOR = 2", "FACTOR = 3")
    assert run() == (3 * 100 + 5, False)
    edit("constants.py", "'a b'", "'b a'")
    assert run() == (3 * 400 + 5, False)
