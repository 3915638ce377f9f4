"""A sandbox that breaks ordinary work gets switched off."""

import shutil
import zipfile
from importlib.util import find_spec

import pytest

from support.commands import PYTHON

INSTALL = "install -q --no-index --target site thing-1-py3-none-any.whl && cat site/thing.py"
WORK = {
    "pytest": f"echo 'def test(tmp_path): pass' > test_a.py; "
    f"{PYTHON} -m pytest -q --disable-plugin-autoload >log && echo works",
    "pip": f"{PYTHON} -m pip {INSTALL}",
    "uv": f"uv pip {INSTALL}",
    "npm": """mkdir dep; echo '{"name":"dep","version":"1.0.0"}' > dep/package.json
        echo 'console.log("works")' > dep/index.js; echo {} > package.json
        npm install -s --offline --no-audit --install-links ./dep && node -e 'require("dep")'""",
    "cc": """printf '#include <stdio.h>\\nint main(void){puts("works");}' > a.c; make -s a && ./a""",
    "python3": f"""{PYTHON} -c 'import multiprocessing as m, os; m.Lock(); os.openpty(); print("works")'""",
}


@pytest.mark.parametrize("program", WORK)
async def test_it_works_in_the_sandbox(agent, workspace, program):
    if not (find_spec(program) if program == "pip" else shutil.which(program, path=agent.environ["PATH"])):
        pytest.skip(f"{program} is not installed")
    with zipfile.ZipFile(workspace / "thing-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("thing.py", "works")
        wheel.writestr("thing-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: thing\nVersion: 1\n")
        wheel.writestr("thing-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("thing-1.dist-info/RECORD", "")
    result = await agent.call("shell", command=WORK[program])
    assert (result.outcome, result.text.split("\n")[0]) == ("ok", "works"), result.text
