import pytest

from recipes import Tiny, make_voices

SMALL = ["--num-gauss", 16, "--jfa-rank", 8, "--jfa-iters", 1, "--ubm-iters", 0, "--calibration-folds", 2]
SMALL += ["--channel-draws", 24]


@pytest.fixture(scope="session")
def voices(tmp_path_factory):
    return make_voices(tmp_path_factory.mktemp("voices") / "data")


@pytest.fixture(scope="session")
def reference(voices, tmp_path_factory):
    """An unbroken run of conf/tiny.conf. Tests only read it."""
    tiny = Tiny(voices, tmp_path_factory.mktemp("reference") / "exp")
    tiny.run()
    return tiny


@pytest.fixture
def tiny(reference, tmp_path):
    """A copy of that run, and of its data's tables, to change."""
    return reference.copy(tmp_path)


@pytest.fixture(scope="session")
def default(voices, tmp_path_factory):
    """A small run of conf/default.conf. Its tests share the xdist group `default`, so that one worker trains it."""
    trained = Tiny(voices, tmp_path_factory.mktemp("default") / "exp", "conf/default.conf")
    trained.run(*SMALL)
    return trained
