"""The state of a file changes whenever what it stands for does."""

import pytest

from eigenvox.recipe.step.stamps import state


@pytest.mark.parametrize(
    ("name", "source"),
    [("call-10:30:00", "{}"), ("call-10:30:00", "cat {} |"), ("a.ark", "{}:12"), ("a.ark", "{}:12[0:3]")],
)
def test_a_table_covers_the_files_that_it_names(tmp_path, name, source):
    file, scp = tmp_path / name, tmp_path / "wav.scp"
    file.write_text("before")
    scp.write_text(f"key {source.format(file)}\n")
    before = state(scp)
    file.write_text("replaced")
    assert state(scp) != before
