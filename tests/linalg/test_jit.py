import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

from rankwise.linalg import jit
from rankwise.linalg.topk import reaching, top_k

KERNEL = """
from package.anywhere.jit import kernel
{imports}

@kernel
def {name}(number: int) -> int:
    return {body}
"""


@pytest.fixture
def package(tmp_path):
    package = tmp_path / "package" / "anywhere"
    package.mkdir(parents=True)
    for folder in (package, package.parent):
        (folder / "__init__.py").touch()
    shutil.copy(Path(jit.__file__), package)
    return package


def test_a_cached_kernel_follows_a_change_to_one_that_it_calls(package, tmp_path):
    outer = KERNEL.format(
        imports="from package.anywhere.inner import inner", name="outer", body="inner(number)"
    )
    (package / "outer.py").write_text(outer)
    command, answers = [sys.executable, "-c", "from package.anywhere.outer import outer; print(outer(1))"], []
    for body in ("number + 1", "number + 100"):
        (package / "inner.py").write_text(KERNEL.format(imports="", name="inner", body=body))
        answers.append(int(subprocess.check_output(command, cwd=tmp_path)))
    assert answers == [2, 101]


def test_a_read_only_cache_is_used_while_it_is_current_and_named_once_it_is_not(package, tmp_path):
    def start():
        # Root ignores a folder's permissions unless it gives that right up.
        plain = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
        script = "from package.anywhere.inner import inner; print(inner(1), inner.stats.cache_misses.total())"
        options = {"cwd": tmp_path, "env": os.environ | {"NUMBA_CACHE_DIR": str(cache)}, "text": True}
        done = subprocess.run([*plain, sys.executable, "-c", script], capture_output=True, **options)
        return done.stdout, done.stderr.splitlines()

    cache = tmp_path / "cache"
    (package / "inner.py").write_text(KERNEL.format(imports="", name="inner", body="number + 1"))
    assert start()[0] == "2 1\n"
    for folder in (cache, *cache.iterdir()):
        folder.chmod(0o555)
    assert start() == ("2 0\n", [])

    (package / "inner.py").write_text(KERNEL.format(imports="", name="inner", body="number + 100"))
    answer, (warning,) = start()
    assert answer == "101 1\n"
    assert "NUMBA_CACHE_DIR" in warning


@pytest.mark.parametrize(("damaged", "kept_bytes"), [("*.nbc", 0), ("*.nbi", 40)])
def test_a_damaged_cache_is_compiled_again_and_mended(package, tmp_path, damaged, kept_bytes):
    def start():
        script = "from package.anywhere.inner import inner; print(inner(1), inner.stats.cache_misses.total())"
        return subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)

    (package / "inner.py").write_text(KERNEL.format(imports="", name="inner", body="number + 1"))
    start()
    (file,) = package.rglob(damaged)
    file.write_bytes(file.read_bytes()[:kept_bytes])
    assert [start(), start()] == ["2 1\n", "2 0\n"]


def test_a_kernel_refuses_a_strided_array_and_numba_is_left_as_it_was():
    with pytest.raises(TypeError):
        top_k(np.arange(10, dtype=np.float32)[::2], 1)
    assert not numba.config.CACHE_LOCATOR_CLASSES


def test_python_is_refused_a_call_of_an_inner_kernel():
    with pytest.raises(TypeError, match="Only kernels can call reaching"):
        reaching(np.zeros(3, np.float32), np.float32(0))


ON_DEMAND = """
from pathlib import Path
from package.anywhere.jit import loading_on_demand

with loading_on_demand():
    from package.anywhere import outer, unused
print(len(list(Path("cache").rglob("*.nbi"))), outer.outer(1), outer.outer(number=2), outer.inner(3))
"""


def test_on_demand_only_the_kernels_in_use_are_compiled_and_later_starts_share_them(package, tmp_path):
    def run(script):
        options = {"cwd": tmp_path, "env": os.environ | {"NUMBA_CACHE_DIR": "cache"}, "text": True}
        done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True, **options)
        return done.stdout, "Compiling" in done.stderr

    outer = KERNEL.format(
        imports="from package.anywhere.inner import inner", name="outer", body="inner(number)"
    )
    (package / "outer.py").write_text(outer)
    for name in ("inner", "unused"):
        (package / f"{name}.py").write_text(KERNEL.format(imports="", name=name, body="number + 1"))
    assert run(ON_DEMAND) == ("0 2 3 4\n", True)
    assert run(ON_DEMAND) == ("2 2 3 4\n", False)
    assert run("import package.anywhere.outer") == ("", False)
    assert run("import package.anywhere.unused") == ("", True)
