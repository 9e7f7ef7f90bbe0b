import os
import shutil
import subprocess
import sys
import threading

import pytest
import torch

from tests.support import ROOT
from topo_conformal.parallel import all_threads, fixed_order, in_worker, map_threads

PROGRAM = """
import networkx as nx
import topo_conformal as tc

for name in tc.__all__:
    getattr(tc, name)
print(tc.data.degrees(tc.data.as_data(nx.star_graph(3))).astype(int).tolist())
print(tc.parallel.compiled(lambda x: x + 1)(1))
"""


@pytest.mark.parametrize("writable", [False, True])
def test_compiled_code_runs_and_is_cached_only_where_it_can_be(tmp_path, writable):
    program = tmp_path / "program.py"
    program.write_text(PROGRAM)
    if not writable:
        package = tmp_path / "topo_conformal"
        shutil.copytree(ROOT / "topo_conformal", package, ignore=shutil.ignore_patterns("__pycache__"))
        # Permissions do not stop root, but nobody can make a folder where a file is.
        for folder in {source.parent for source in tmp_path.rglob("*.py")}:
            (folder / "__pycache__").touch()
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    environment |= {"HOME": str(program), "XDG_CACHE_HOME": str(program), "PYTHONPATH": str(ROOT)}
    result = subprocess.run([sys.executable, program], env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.splitlines() == ["[3, 1, 1, 1]", "2"]
    assert any(tmp_path.rglob("*.nbi")) == writable


@pytest.mark.parametrize(("threads", "share"), [(2, 1), (4, 2)])
def test_workers_share_the_threads(threads, share):
    both_at_work = threading.Barrier(2, timeout=20)

    def look(_):
        both_at_work.wait()
        with all_threads():
            for_torch = torch.get_num_threads()
        nested = set(map_threads(lambda _: threading.get_ident(), range(8)))
        both_at_work.wait()
        return in_worker(), for_torch, len(nested) <= share

    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        with fixed_order():
            assert map_threads(look, range(2)) == [(True, share, True)] * 2
    finally:
        torch.set_num_threads(before)
    assert not in_worker()
