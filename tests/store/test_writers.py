from eigenvox.store.files import partial_beside
from eigenvox.store.writers import new_model


def test_a_new_model_clears_what_a_killed_writer_left(tmp_path):
    model, others = tmp_path / "model", partial_beside(tmp_path / "other")
    for leftover in partial_beside(model), others:
        (leftover / "ubm").mkdir(parents=True)
    with new_model(model) as folder:
        (folder / "model.json").touch()
    assert set(tmp_path.iterdir()) == {model, others} and (model / "model.json").exists()
