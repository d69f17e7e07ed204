import shutil
import subprocess
import sys
from pathlib import Path

from app.model.compute import kernels

KERNEL = """
from app.model.kernels import kernel
{imports}

@kernel
def {name}(number: int) -> int:
    return {body}
"""


def test_a_cached_kernel_follows_a_change_to_one_that_it_calls(tmp_path):
    package = tmp_path / "app" / "model"
    package.mkdir(parents=True)
    for folder in (package, package.parent):
        (folder / "__init__.py").touch()
    shutil.copy(Path(kernels.__file__), package)
    outer = KERNEL.format(imports="from app.model.inner import inner", name="outer", body="inner(number)")
    (package / "outer.py").write_text(outer)
    command, answers = [sys.executable, "-c", "from app.model.outer import outer; print(outer(1))"], []
    for body in ("number + 1", "number + 100"):
        (package / "inner.py").write_text(KERNEL.format(imports="", name="inner", body=body))
        answers.append(int(subprocess.check_output(command, cwd=tmp_path)))
    assert answers == [2, 101]
