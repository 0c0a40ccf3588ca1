import subprocess
import sys
import textwrap

import distributed
import numpy as np
import pytest
from sklearn.datasets import make_classification

from automed import InputError
from automed.data.samples import Samples
from automed.outcomes.classes import Classes
from automed.results.storage import TrialFile
from automed.tuning.cluster import cluster_workers
from automed.tuning.coordinator import Budget, Coordinator
from automed.tuning.problem import Problem
from automed.tuning.space import Space
from automed.tuning.space_files import load_space
from automed.tuning.workers import inline_worker, process_workers
from automed.tuning.workspace import Workspace

pytestmark = pytest.mark.slow

X, y = make_classification(80, 8, random_state=0)


def problem_of(space, studies=("a", "b")):
    rows = {name: np.arange(at, 80) for at, name in enumerate(studies)}
    return Problem(Samples(X, y, np.arange(80)), Classes.numbered(2), rows, space, "roc_auc", 0)


def outcome(problem, workers, log, on_trial=None):
    models = Coordinator(problem, Budget(40), log, Workspace.winner, on_trial).run(workers)
    trials = sorted((t.study, t.number, str(t.params), t.score) for t in log)
    return trials, [model.model.predict(X).tolist() for model in models.values()]


@pytest.mark.parametrize("sampler", ["random", "tpe"])
def test_resuming_from_any_cut_of_the_log_gives_the_same_result(tmp_path, sampler):
    problem = problem_of(load_space("default").model_copy(update={"sampler": sampler}), ["a"])
    path = tmp_path / "trials.jsonl"
    with inline_worker(problem) as workers:
        expected, whole = outcome(problem, workers, TrialFile(path)), path.read_bytes()
        for share in (0.7, 0.9, 0.99):  # Among the pipelines, the listed stacks and the drawn.
            path.write_bytes(whole[: int(share * len(whole))])
            TrialFile(path).mend()
            assert outcome(problem, workers, TrialFile(path)) == expected


@pytest.mark.parametrize(("fault", "cause"), [("hang", "stopped after"), ("crash", "worker died")])
def test_a_trial_that_hangs_or_kills_its_worker_fails_alone(tmp_path, monkeypatch, fault, cause):
    source = """
        import os, time

        class Faulty:
            def __init__(self, fault):
                os._exit(1) if fault == "crash" else time.sleep(3600)
    """
    (tmp_path / "faulty.py").write_text(textwrap.dedent(source), encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    space = Space(
        classifier={"lda": {}, "own": {"import": "faulty:Faulty", "fault": fault}},
        portfolio=[{"classifier": name} for name in ("lda", "own", "lda")],
    )
    problem, log = problem_of(space, ["a"]), []
    with process_workers(problem, 1) as workers:
        budget = Budget(3, trial_timeout=4 if fault == "hang" else 600)
        models = Coordinator(problem, budget, log, Workspace.winner).run(workers)
    assert [bool(trial.error) for trial in log] == [False, True, False, False]
    assert cause in log[1].error
    assert models["a"].model.predict(X).shape == (80, 2)


def test_a_cluster_gives_the_local_result_though_a_worker_is_killed(tmp_path):
    problem, log = problem_of(load_space("quick"), ["a"]), []
    with inline_worker(problem) as workers:
        expected = outcome(problem, workers, [])
    with distributed.LocalCluster(
        n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        command = [sys.executable, "-m", "dask", "worker", cluster.scheduler_address, "--no-nanny"]
        command += ["--host", "127.0.0.1", "--no-dashboard", "--nthreads", "2"]
        processes = [subprocess.Popen(command, cwd=tmp_path) for _ in range(2)]
        try:
            cluster.wait_for_workers(2, timeout=120)
            with cluster_workers(problem, cluster.scheduler_address) as workers:
                assert len(workers) == 4  # All at work on the one study.
                result = outcome(
                    problem, workers, log, lambda _: len(log) == 9 and processes[0].kill()
                )
            assert processes[0].poll() is not None
        finally:
            for process in processes:
                process.kill()
                process.wait()
    assert result == expected


def test_an_unreachable_scheduler_is_a_clear_error(free_port):
    address = f"tcp://127.0.0.1:{free_port()}"
    with (
        pytest.raises(InputError, match=f"No Dask scheduler answers at {address}"),
        cluster_workers(problem_of(load_space("quick")), address),
    ):
        pass
