import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import LocalCluster

from xcsfpga.bits import unpack_rows
from xcsfpga.sources.problems import find_problem
from xcsfpga.sweep import cluster, plan, store

SWEEP = (
    "sweep",
    "mux6",
    "--grid",
    "beta=0.1,0.3",
    "--set",
    "population_size=50",
    "--seeds",
    2,
    "--steps",
    600,
    "--points",
    2,
)


def results(folder):
    return pd.read_csv(Path(folder, "results.csv")).drop(columns="seconds")


@pytest.mark.slow
def test_results_are_the_same_wherever_they_ran(run):
    with LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        places = (
            ["--jobs", 1],
            ["--jobs", 2],
            ["--scheduler", cluster.scheduler_address],
            ["--device", "sim"] * 2,
        )
        for number, place in enumerate(places):
            run(*SWEEP, *place, "-o", number)
            pd.testing.assert_frame_equal(results(str(number)), results("0"))
    assert results("0")[["beta", "seed"]].to_numpy().tolist() == [
        [0.1, 0],
        [0.1, 1],
        [0.3, 0],
        [0.3, 1],
    ]
    assert results("0").population_sha256.nunique() == 4


@pytest.mark.slow
def test_a_killed_sweep_runs_only_what_is_missing(run, spawn, tmp_path):
    sweep = "sweep", "mux11", "--seeds", 30, "--jobs", 1, "-o", "out"
    process = spawn(*sweep)
    while len(list(tmp_path.glob("out/runs/[!.]*.json"))) < 3:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)
    process.kill()
    process.wait()
    kept = {path: path.stat().st_mtime_ns for path in tmp_path.glob("out/runs/[!.]*.json")}
    assert f"{30 - len(kept)} of 30 runs" in run(*sweep).err
    assert len(results("out")) == 30 and kept == {path: path.stat().st_mtime_ns for path in kept}


def test_one_failed_run_loses_no_other(run, monkeypatch):
    usual = plan.Study.run
    with monkeypatch.context() as patch:
        patch.setattr(
            plan.Study,
            "run",
            lambda self, trials, device: usual(self, trials, device) if trials[0].seed else 1 / 0,
        )
        assert "2 runs failed" in run(*SWEEP, "--jobs", 1, "-o", "out", status=1).err
    assert results("out").accuracy.notna().tolist() == [False, True] * 2
    assert "2 of 4 runs" in run(*SWEEP, "--jobs", 1, "-o", "out").err


def test_a_tables_name_stays_text(run):
    Path("<b>&.csv").write_text("a,kind\n" + "0,x\n1,y\n" * 8)
    run("sweep", "<b>&.csv", "--seeds", 2, "--steps", 300, "--jobs", 1, "-o", "out")
    page = Path("out/report.html").read_text()
    assert (
        "&lt;b&gt;&amp;.csv" in page and "<b>" not in page and "http" not in page.split("base64")[0]
    )
    assert results("out").accuracy.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("grid", "cause"),
    [("betta=1", "Did you mean beta"), ("beta=0.1,7", "beta must be"), ("n_steps=x", "whole")],
)
def test_a_bad_grid_is_refused_before_any_run(run, grid, cause):
    assert cause in run("sweep", "mux6", "--grid", grid, "-o", "out", status=1).err
    assert not Path("out").exists()


@pytest.mark.slow
def test_a_scheduler_that_has_gone(run):
    with LocalCluster(
        n_workers=0, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        address = cluster.scheduler_address
    assert "No Dask scheduler" in run(*SWEEP, "--scheduler", address, "-o", "out", status=1).err


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        ("hidden-parity3-9", lambda bits: bits[:, :3].sum(axis=1) % 2),
        ("count-ones5-20", lambda bits: bits[:, :5].sum(axis=1) > 2),
        ("majority7", lambda bits: bits.sum(axis=1) > 3),
    ],
)
def test_counting_problems(name, rule):
    problem = find_problem(name)
    situations, labels = problem.draw(9, 300)[0]
    assert (labels == rule(unpack_rows(situations, problem.inputs))).all()


def test_label_noise_flips_that_share_and_does_not_depend_on_batches():
    noisy = find_problem("mux6-noise10")
    (situations, labels), _ = noisy.draw(2**63 + 5, 20_000)
    assert np.mean(labels != noisy.label(situations)) == pytest.approx(0.1, abs=0.01)
    assert (situations == find_problem("mux6").draw(2**63 + 5, 20_000)[0].situations).all()
    assert (noisy.draw(noisy.draw(2**63 + 5, 7)[1], 500)[0].labels == labels[7:507]).all()


@pytest.mark.slow
def test_workers_die_with_a_killed_sweep(spawn, tmp_path):
    process = spawn("sweep", "mux11", "--seeds", 2000, "--jobs", 2, "-o", "out")
    while not any(tmp_path.glob("out/runs/*.json")):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.05)
    assert len(psutil.Process(process.pid).children()) >= 2
    process.kill()
    # The workers share these pipes, which therefore close only when the last has gone.
    process.communicate(timeout=60)


@pytest.fixture
def dask_cluster(monkeypatch):
    monkeypatch.setattr(cluster, "POLL_SECONDS", 0.05)
    monkeypatch.setattr(cluster, "WORKERLESS_SECONDS", 0.2)
    with LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address=None,
    ) as local:
        yield local


@pytest.mark.slow
@pytest.mark.parametrize("lost", ["workers", "scheduler"])
def test_a_cluster_that_is_lost_says_so(run, dask_cluster, monkeypatch, lost):
    keep = store.Store.keep

    def keep_one(*arguments):
        keep(*arguments)
        monkeypatch.setattr(store.Store, "keep", keep)
        dask_cluster.scale(0) if lost == "workers" else dask_cluster.close()

    monkeypatch.setattr(store.Store, "keep", keep_one)
    sweep = "sweep", "mux11", "--seeds", 100, "--scheduler", dask_cluster.scheduler_address
    said = run(*sweep, "-o", "out", status=1).err.splitlines()[-1]
    assert {"workers": "has no workers", "scheduler": "Lost the Dask scheduler"}[lost] in said
    assert any(Path("out/runs").iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("installed", ["0.0.9", None])
def test_a_worker_with_another_version_is_refused(run, dask_cluster, monkeypatch, installed):
    task = cluster._task

    def install_another(expected):
        monkeypatch.setattr(cluster, "SOFTWARE", installed)
        if not installed:
            monkeypatch.setitem(sys.modules, cluster.__name__, None)
        return task(expected)

    monkeypatch.setattr(cluster, "_task", install_another)
    said = run(*SWEEP, "--scheduler", dask_cluster.scheduler_address, "-o", "out", status=1).err
    assert f"another version of xcsfpga: {installed or 'an older one'}" in said
    assert not any(Path("out/runs").iterdir())
