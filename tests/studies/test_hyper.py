import numpy as np
import pytest

import echofold as ef
from echofold.studies.hyper import published, study, tasks
from echofold.studies.hyper.experiments import Scale
from echofold.studies.hyper.models import WIRINGS, Shuffled, paper_models

pytestmark = pytest.mark.filterwarnings("ignore::echofold.RunawayWarning")


@pytest.fixture(scope="module")
def lorenz_task():
    return tasks.simulated(tasks.FLOWS["Lorenz"], origins=1)


@pytest.mark.parametrize("protocol", ["paper", "preset"])
def test_hyper_is_within_15_percent_of_its_published_valid_time(lorenz_task, protocol):
    paper = paper_models(300)["HypER"].clone(reservoir__topology__self_links=False)
    model = paper if protocol == "paper" else ef.preset("hyper")
    scores = [tasks.score_flow(model.clone(random_state=s), lorenz_task) for s in range(5)]
    target = published.TABLE_3["Lorenz", "valid_time"][-1]
    assert np.mean([score["valid_time"] for score in scores]) > 0.85 * target


def test_the_rival_wirings_differ_in_nothing_else():
    models = paper_models(30)
    assert len({repr(models[name].clone(reservoir__topology=None)) for name in WIRINGS}) == 1


def test_a_shuffled_ring_is_still_one_ring():
    ring = Shuffled(ef.topologies.Ring())(7, np.random.default_rng(0)).toarray()
    np.testing.assert_array_equal(sum(np.linalg.matrix_power(ring, n) for n in range(7)), 1)
    assert not np.array_equal(ring, np.roll(np.eye(7), 1, axis=0))


def test_beats_are_predicted_from_the_ecg_so_far_alone(real_data):
    pytest.importorskip("wfdb")
    task = tasks.measured(real_data, origins=2)[0]["MIT-BIH beats"]
    beats, ecg = task.protocol.series[:3000], task.protocol.inputs[:3000]
    model = task.suited(paper_models(30)["HypER"]).clone(random_state=0).fit(beats, ecg)
    cut = np.where(np.arange(3000)[:, None] < 2000, ecg, 0.5)
    honest, blinded = model.predict(beats, ecg), model.predict(beats[::-1], cut)
    np.testing.assert_array_equal(honest[:2000], blinded[:2000])
    assert honest[2000] != blinded[2000]
    assert ef.metrics.nrmse(beats[201:], honest[200:-1]) < 1


def test_the_command_reports_without_real_data_and_resumes(run, tmp_path, monkeypatch):
    monkeypatch.setattr(study, "QUICK", Scale(12, 2, 2, 2, 1, 1))
    for name in "Rössler", "Chua", "Mackey-Glass":
        monkeypatch.delitem(tasks.FLOWS, name)
    out = tmp_path / "out"
    command = "reproduce", "hyper", "--quick", "--data", tmp_path, "-o", out
    status, _, err = run(*command)
    report = (out / "report.md").read_text()
    assert status == 0
    assert "Put b1.txt from" in err
    assert "Put b1.txt from" in report
    assert "(12.215)" in report
    assert "nan" not in report
    for n in range(1, 7):
        assert f"## Table {n}" in report
        assert (out / f"figure-{n}.png").read_bytes().startswith(b"\x89PNG")

    written = {path: path.stat().st_mtime_ns for path in (out / "trials").iterdir()}
    for path in list(written)[::20]:
        path.unlink()
        del written[path]
    assert run(*command)[0] == 0
    assert (out / "report.md").read_text() == report
    assert all(path.stat().st_mtime_ns == time for path, time in written.items())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["nope"], "Choose from: hyper"),
        (["hyper", "--data", "absent"], "not a folder"),
        (["hyper", "-o", __file__], "is a file"),
    ],
)
def test_bad_arguments_fail_before_any_work(run, tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    status, _, err = run("reproduce", *arguments)
    assert status == 1
    assert words in err
    assert not list(tmp_path.iterdir())
