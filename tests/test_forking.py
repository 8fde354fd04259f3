import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from conftest import NORTH, photo, save

from fewpad.runtime.parallel import delaying_forks, mapped
from fewpad.runtime.vector_index import VectorIndex

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")


@pytest.mark.parametrize("scenario", ["after_a_check", "during_checks", "beside_torch"])
def test_forked_children_check_as_their_parent_does_and_end(registry, tmp_path, scenario):
    program = Path(__file__).with_name("forking_program.py")
    command = [sys.executable, program, scenario, registry.path, save(photo(NORTH, 5), tmp_path / "upload.jpg")]
    threads = {"OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"}
    subprocess.run(command, env=os.environ | threads, check=True, timeout=300)


def test_a_fork_waits_for_another_threads_work_and_for_what_that_delegates():
    began, done = threading.Event(), []

    def work():
        with delaying_forks():
            began.set()
            time.sleep(0.1)
            done.extend(mapped(abs, [-1, -2]))

    threading.Thread(target=work).start()
    began.wait()
    with delaying_forks():  # its own work does not hold it up
        child = os.fork()
    if not child:
        os._exit(sum(done))
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 3


@pytest.mark.parametrize(
    ("metric", "vectors", "values"),
    [
        ("inner_product", np.float32([[3, 0], [1, 0], [2, 0]]), [9, 3]),
        ("l2", np.float32([[3, 0], [1, 0], [2, 0]]), [0, 4]),
        ("hamming", np.uint8([[7, 0], [0, 0], [3, 0]]), [0, 3]),
    ],
)
def test_the_vector_index_keeps_its_ids(metric, vectors, values):
    index = VectorIndex(2, metric)
    index.add(vectors[:1], [70])
    index.add(vectors[:0:-1])
    index.remove([1])
    found, ids = index.search(vectors[:1], 3)
    assert (found[0, :2].tolist(), ids[0].tolist(), index.ids.tolist()) == (values, [70, 2, -1], [70, 2])
