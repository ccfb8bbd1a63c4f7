"""An experiment remembers what made it, and a run can be seen beforehand."""

import json
import shutil

import pytest

from recipes import snapshot
from support import ROOT, run


def test_exp_alone_goes_on_with_the_conf_data_and_options_that_made_it(tiny):
    tiny.run("--num-gauss", 4, "--stop-stage", 3)
    tiny.refusal("--num-gauss", 6, "--stage", 4)
    assert run("run.sh", "--exp", tiny.exp).stdout.count("up to date") == 4
    assert tiny.run("--num-gauss", 4).count("up to date") == 8
    run(ROOT / "run.sh", "--exp", "exp", "--scorer", "cosine", cwd=tiny.exp.parent)
    wanted = ["./run.sh", *tiny.words("--num-gauss", 4, "--scorer", "cosine")]
    assert sorted(tiny.results()["run"]["command"].split()) == sorted(wanted)


def test_another_script_is_recorded_and_the_change_is_said(tiny, tmp_path):
    for name in ("steps", "conf", "locks", ".venv", "path.sh", "cmd.sh"):
        (tmp_path / name).symlink_to(ROOT / name)
    run(shutil.copy(ROOT / "run.sh", tmp_path / "mine.sh"), *tiny.words())
    assert json.loads((tiny.exp / "run.json").read_text())["command"].startswith("./mine.sh --config")
    assert tiny.results()["run"]["command"].startswith("./mine.sh --config")
    assert "was made by ./mine.sh" in tiny.run()


@pytest.mark.parametrize("options", [[], ["--ivector-dim", 9], ["--gender-dependent", "true"]])
def test_a_dry_run_prints_the_commands_that_then_run_and_changes_nothing(tiny, options):
    def commands(lines):
        return [line[line.index("steps/") :] for line in lines if " steps/" in line]

    tiny.run()
    before, logged = snapshot(tiny.exp), len((tiny.exp / "run.log").read_text().splitlines())
    printed = commands(tiny.run("--dry-run", *options).splitlines())
    assert snapshot(tiny.exp) == before and bool(printed) == bool(options)
    tiny.run(*options)
    assert printed == commands((tiny.exp / "run.log").read_text().splitlines()[logged:])


def test_a_dry_run_of_a_new_experiment_only_checks_the_data(reference, tmp_path):
    new = reference.at(tmp_path / "exp")
    assert "steps/make_report.py" in new.run("--dry-run")
    assert new.names("") == {".lock", "run.json", "run.log", "checked"}
