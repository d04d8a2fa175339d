import os

from engine.records import Job
from engine.repair import Repair, Search, last_search
from engine.sandbox.store import RunStore

FOUND = Search(repairs=[Repair("repair-1", "Detach", "", "", "", (), "same-gradients", "")])


def test_a_search_is_recalled_only_while_nothing_has_changed(tmp_path, monkeypatch):
    store, project = RunStore(tmp_path / "kept"), tmp_path / "project"
    (project / "data").mkdir(parents=True)
    (data := project / "data" / "rows.csv").write_text("1")
    monkeypatch.chdir(project)
    job = Job("", path=str(project / "train.py"))

    def recalled(seconds=60):
        return last_search.recall(store, last_search.circumstances(job, seconds))

    last_search.keep(store, last_search.circumstances(job, 60), Search())
    assert not recalled()
    last_search.keep(store, last_search.circumstances(job, 60), FOUND)
    assert recalled().repairs == FOUND.repairs
    assert not recalled(seconds=120)
    with monkeypatch.context() as patch:
        patch.setenv("BATCH", "4")
        assert not recalled()
    os.utime(data, (1, 1))
    assert not recalled()
