import pytest

from recipes import IVECTORS, Tiny, make_voices

SMALL = ["--num-gauss", 32, "--jfa-rank", 10, "--jfa-iters", 2, "--ubm-iters", 0, "--calibration-folds", 2]
SMALL += ["--channel-draws", 48]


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
def more_voices(tmp_path_factory):
    """Enough for a calibrated model that accepts true speakers."""
    return make_voices(tmp_path_factory.mktemp("more_voices") / "data", "--train-speakers=48", "--eval-speakers=10")


@pytest.fixture(scope="session")
def default(more_voices, tmp_path_factory):
    """A small run of conf/default.conf. Its tests share the xdist group `default`, so that one worker trains it."""
    trained = Tiny(more_voices, tmp_path_factory.mktemp("default") / "exp", "conf/default.conf")
    trained.run(*SMALL)
    return trained


@pytest.fixture(scope="session")
def unprotected(more_voices, tmp_path_factory):
    """Two calibrated i-vector systems with no channel protection, of which one is left out of the fusion."""
    lines = "system narrow scorer=cosine in_clean_fusion=false\nfinal=ivector,narrow\ncalibrate=true"
    trained = Tiny(more_voices, tmp_path_factory.mktemp("unprotected") / "exp").extended(lines)
    trained.run("--calibration-folds", 2, "--channel-draws", 0, *IVECTORS)
    return trained
