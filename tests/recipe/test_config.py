import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import settings_page
from eigenvox.errors import EigenvoxError
from eigenvox.recipe.driver.arguments import configure
from eigenvox.recipe.planning.config import OPTIONS, Config
from eigenvox.systems import system_for
from support import ROOT, refusal, run


def read(tmp_path, text):
    (tmp_path / "x.conf").write_bytes(text.encode())
    config = Config()
    config.read(tmp_path / "x.conf")
    return config


@pytest.fixture(autouse=True)
def in_recipe(monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.delenv("EIGENVOX_CALLER", raising=False)


@pytest.mark.parametrize(
    "line",
    [
        "num_gauss=12",
        "\ufeffnum_gauss = 12\r\n",
        "export num_gauss='12' # twelve",
        "--num-gauss=12",
        'num_gauss="12"\t',
    ],
)
def test_a_setting_as_people_type_it(tmp_path, line):
    assert read(tmp_path, line).base.num_gauss == 12


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nnum_gaus=3", r"x.conf:2: num_gaus is no setting; did you mean num_gauss\?"),
        ("num_gauss=$(touch x)", "x.conf:1: --num-gauss takes a whole number"),
        ("shrinkage=0,5", "takes a number, not '0,5'"),
        ("ivector_dim=-1", "must be from 1 to 2000"),
        ("wccn=maybe", "one of true, false"),
        ("cmd=queue.pl -q all", "quote a value"),
        (". x.conf", "extends itself"),
        (". absent.conf", "absent.conf"),
        ("system ../up", "a system's name"),
        ("system a nj=3", "of the whole run"),
        ("data='open", "No closing quotation"),
    ],
)
def test_a_bad_line_is_named(tmp_path, text, message):
    with pytest.raises(EigenvoxError, match=message):
        read(tmp_path, text)


@given(st.text("system .=#'\"\\ \n-_numgaus1\0", max_size=40))
def test_damaged_confs_give_clear_errors(tmp_path_factory, text):
    try:
        assert read(tmp_path_factory.mktemp("conf"), text).systems
    except EigenvoxError as error:
        assert "x.conf:" in str(error)


def test_a_system_line_wins_over_the_conf_and_an_option_over_both(tmp_path):
    (tmp_path / "x.conf").write_text(". conf/ivector.conf\nivector_dim=50\nsystem small num_gauss=4 ivector_dim=9\n")
    config, _ = configure(["--config", str(tmp_path / "x.conf"), "--num-gauss=64"])
    sizes = {
        name: (system.num_gauss, system.ivector_dim, system.delta_order) for name, system in config.systems.items()
    }
    assert sizes == {"ivector": (64, 50, 2), "small": (64, 9, 2)}
    assert config.notices == ["--num-gauss overrides the systems' own lines."]


def test_data_chooses_the_default_conf(tmp_path):
    assert configure([])[1] == Path("conf/demo.conf")
    assert configure(["--data", str(tmp_path)])[0].run.exp == Path("exp/default")


def test_bad_options_are_refused(tmp_path):
    assert "did you mean --num-gauss?" in refusal("run.sh", "--num-gaus", 3)
    assert "never written to" in refusal("run.sh", "--data", tmp_path, "--exp", tmp_path / "exp")
    assert "did you mean hybrid?" in refusal("run.sh", "--systems", "hybird")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("conf", sorted(ROOT.glob("conf/*.conf")), ids=lambda path: path.name)
def test_every_conf_reads(conf):
    config, _ = configure(["--config", str(conf)])
    assert all({"ubm", "network"} & set(system_for(system).roles) for system in config.systems.values())


@pytest.mark.parametrize(
    "step",
    [ROOT / "run.sh", *sorted(path for path in ROOT.glob("steps/*.py") if os.access(path, os.X_OK))],
    ids=lambda path: path.name,
)
def test_every_step_has_help(step):
    assert run(step, "--help").stdout.startswith("usage: ")


def test_the_settings_page_is_current_and_complete():
    text = (ROOT / "docs/settings.md").read_text()
    assert text == settings_page.page()
    assert all(f"| `{name}` |" in text for name in OPTIONS)
