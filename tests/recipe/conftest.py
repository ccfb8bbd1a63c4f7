import pytest

from recipes import Tiny, make_voices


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
