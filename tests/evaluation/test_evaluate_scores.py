import html
import json
import os
import re
import shutil
import tomllib

import numpy as np
import pytest

from eigenvox.errors import EigenvoxError
from eigenvox.evaluation.metrics import Roc
from eigenvox.evaluation.papers import read_layout
from evaluation.made_up import write_experiment, write_lines, write_record
from support import ROOT, SHARED, needs, needs_shared, refusal, run

STEP = "steps/evaluate_scores.py"
ODD_NAME = "<b>größe & $x$ | *y*"
LAYOUTS = {name: ROOT / f"conf/tables/{name}.toml" for name in ("madikeri", "kajarekar")}
JFA = "jfa_keep-speaker_remove-channel_d-ubm"


def evaluate(directory, *words):
    done = run(STEP, *words, "out", cwd=directory)
    results, text, page = (
        (directory / "out" / name).read_text("utf-8") for name in ("results.json", "RESULTS.md", "report.html")
    )
    return json.loads(results), text, page, done.stdout


def rows(text, title):
    grid = text.split(f"### {title}")[1].split("\n\n")[1].splitlines()
    return [[cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in grid[2:]]


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    directory = tmp_path_factory.mktemp("full")
    separations = {"fa_ln_lda_wccn": 3, "hybrid": 2.5, "hybrid_ln_lda_wccn": 3, JFA: 3.5, ODD_NAME: 1}
    truth = write_experiment(directory, separations)
    shutil.copy(directory / "scores/hybrid", directory / "scores/final")
    write_record(directory / "run.json", final="hybrid", title=ODD_NAME, command=ODD_NAME, notices=[ODD_NAME])
    options = ["--run=run.json", "--conditions=conditions", "--model2gender=model2gender", "--calibrated=final"]
    options += [f"--tables={path}" for path in LAYOUTS.values()]
    return directory, truth, *evaluate(directory, *options, "trials", *sorted(directory.glob("scores/*")))


def test_results_hold_each_system_and_condition(full):
    directory, (is_target, scores), results, *_ = full
    pairs = np.loadtxt(directory / "trials", str, usecols=(0, 1))
    model, test = np.char.lstrip(pairs, "mt").astype(int).T
    subsets = {"short": test % 3 == 0, "long": test % 3 > 0, "male": model // 2 % 2 == 1}
    for name, values in scores.items():
        entry = results["systems"][name]
        assert entry["eer"] == pytest.approx(100 * Roc(values[is_target], values[~is_target]).eer())
        assert entry["eer_interval"][0] < entry["eer"] < entry["eer_interval"][1]
        assert (entry["cllr"] is not None) == (name == "hybrid")
        for condition, kept in subsets.items():
            expected = Roc(values[is_target & kept], values[~is_target & kept]).eer()
            assert entry["conditions"][condition]["eer"] == pytest.approx(100 * expected)
    assert results["speakers"] == 20
    assert results["run"]["versions"]["numpy"] == np.__version__


def test_final_shares_its_originals_row(full):
    _, _, results, text, _, printed = full
    assert results["systems"]["final"] == results["systems"]["hybrid"]
    names = [row[0] for row in rows(text, "Equal error rate")]
    assert len(names) == 5 and "hybrid (main)" in names
    assert re.search(rf"hybrid \(main\) +{results['systems']['final']['eer']:.2f} ", printed)


def test_thresholds_say_when_the_trials_are_too_few(full):
    found = [(row[1], row[4], row[6]) for row in rows(full[3], "Thresholds")]
    assert found[:3] == [("5", "144", "enough"), ("1", "28", "too few to tell"), ("0.1", "2", "too few to tell")]


def test_papers_tables_put_ours_beside_theirs(full):
    _, _, results, text, page, _ = full
    fa, ppca, *_ = rows(text, "Table 3: baseline")
    assert [fa[2], *fa[-2:]] == [f"{results['systems']['fa_ln_lda_wccn']['eer']:.2f}", "5.37", "8.75"]
    assert ppca[2:] == ["\N{EN DASH}"] * 5 + ["8.11", "12.08"]
    jfa = results["systems"][JFA]
    ours = [f"{entry['eer']:.2f}" for entry in (jfa, jfa["conditions"]["long"], jfa["conditions"]["short"])]
    assert rows(text, "Table 1: the baseline")[3][6:11] == [*ours, "2.769", "7.020"]
    assert rows(text, "Table 2: how")[0] == [
        *("FA vs PPCA", "f", "0.981", "0.040", "0.770", "0.020", "linear", "0.9819")
    ]
    for title in ("Fig. 4-5, short", "Principal angles, pooled", "UBM: EM objective", "Time per iteration"):
        assert f"<figcaption>{title}" in page
    assert "a ratio of 6.0" in page


def test_names_stay_text_and_the_page_stands_alone(full):
    _, _, _, text, page, _ = full
    assert ODD_NAME not in page and html.escape(ODD_NAME) in page
    assert rows(text, "Equal error rate")[-1][0] == r"\<b\>größe \& \$x\$ \| \*y\*"
    assert not re.search(r"https?:|<script|src=|@import", page)


@needs("chromium")
def test_chromium_draws_every_plot_within_a_phones_width(full, tmp_path):
    page = full[4]
    (tmp_path / "phone.html").write_text(
        f"""<meta charset="utf-8"><iframe width="360" srcdoc="{html.escape(page)}"></iframe><script>
        onload = () => {{
          const page = frames[0].document, root = page.documentElement;
          const boxes = [...page.querySelectorAll("svg")].map(svg => svg.getBoundingClientRect());
          document.body.textContent = JSON.stringify({{
            title: page.querySelector("h1").textContent, overflow: root.scrollWidth - root.clientWidth,
            plots: boxes.filter(box => box.width > 250 && box.height > 150).length }});
        }}</script>""",
        "utf-8",
    )
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-sync"
    flags += " disable-component-update dump-dom" + " no-sandbox" * (os.geteuid() == 0)
    options = [f"--{flag}" for flag in flags.split()] + [f"--user-data-dir={tmp_path / 'profile'}"]
    dom = run("chromium", *options, (tmp_path / "phone.html").as_uri(), timeout=120).stdout
    seen = json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.S)[1]))
    assert seen == {"title": ODD_NAME, "overflow": 0, "plots": page.count("<figure>")}
    assert seen["plots"] > 15


def write_small(directory, labels, scores):
    names = [f"m{at % 2}" for at in range(len(scores))], [f"t{at}" for at in range(len(scores))]
    write_lines(directory / "trials", *names, *[labels] * bool(labels))
    write_lines(directory / "mine", *(column[::-1] for column in (*names, scores)))


def test_no_speech_counts_as_a_rejection_but_not_in_cllr(tmp_path):
    write_small(tmp_path, ["target"] * 2 + ["nontarget"] * 3, [-1000, 50, -1000, -50, -50])
    write_lines(tmp_path / "conditions/impostors", ["m0", "m0"], ["t2", "t2"])
    write_lines(tmp_path / "conditions/empty")
    results, text, page, _ = evaluate(tmp_path, "--calibrated=mine", "--conditions=conditions", "trials", "mine")
    mine = results["systems"]["mine"]
    assert (mine["eer"], mine["cllr"], mine["min_cllr"]) == pytest.approx((100 / 3, 0, 0))
    assert (mine["no_speech"], mine["actual_dcf"]["sre08"], mine["eer_interval"]) == (2, 0.5, None)
    assert mine["conditions"]["impostors"]["trials"] == 1
    assert rows(text, "Equal error rate")[0][:5] == ["mine", "33.33", *["\N{EN DASH}"] * 3]
    assert "no speech on one side: 2." in text and "\N{MINUS SIGN}1000<" not in page


@pytest.mark.parametrize("scores", [[7, 7], [-1000, -1000], [1e308, -1e308]])
def test_degenerate_scores_still_give_a_report(tmp_path, scores):
    write_small(tmp_path, ["target", "nontarget"], scores)
    assert evaluate(tmp_path, "trials", "mine")[0]["systems"]["mine"]["eer"] == 50 * (scores[0] == scores[1])


def test_an_unlabelled_list_gives_scores_alone(tmp_path):
    write_small(tmp_path, None, [1, 2, 3])
    results, _, page, printed = evaluate(tmp_path, "--tables", LAYOUTS["madikeri"], "trials", "mine")
    assert (results["systems"]["mine"]["eer"], results["trials"]) == (None, 3)
    assert "scores alone" in page and "Scores alone" in printed


def test_a_final_that_is_no_copy_keeps_its_own_row_and_analyses_need_no_layout(tmp_path):
    write_experiment(tmp_path, {"a": 2, "final": 4})
    write_record(tmp_path / "run.json", final="a")
    results, text, *_ = evaluate(tmp_path, "--run=run.json", "trials", "scores/a", "scores/final")
    assert results["main"] == "final" and results["systems"]["final"]["eer"] < results["systems"]["a"]["eer"]
    assert rows(text, "Cosines")[0] == ["fa", "f", "0.0012", "0.0071", "0.43", "0.031"]


@pytest.mark.parametrize(
    ("words", "content", "message"),
    [
        ("trials mine bad", "", "the output directory last"),
        ("--calibrated=mien trials mine out", "", "did you mean mine?"),
        ("trials mine more/mine out", "", "would both be called mine"),
        ("--conditions=more trials mine out", "", "more/mine: a condition is a subset"),
        ("--model2gender=bad trials mine out", "m0 x", "the gender of m0 is 'x'"),
        ("--model2gender=bad trials mine out", "other f", "names none of the models"),
        ("--run=bad trials mine out", '{"stages": [{"jobs": "2"}]}', "stages, item 1: jobs should be a number"),
    ],
)
def test_bad_input_is_named(tmp_path, words, content, message):
    write_small(tmp_path, ["target", "nontarget"], [1, 0])
    write_lines(tmp_path / "more/mine", ["m0"], ["t9"], ["target"])
    (tmp_path / "bad").write_text(content)
    assert message in refusal(STEP, *words.split(), cwd=tmp_path)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('["5.37", "8.75"]', '["5.37"]', "row 1: published should have 2 items"),
        ("note =", "notes =", "did you mean note"),
        ('"cosines"', '"sines"', "kind is one of"),
        ("[[det]]", "[[det", "not valid TOML"),
    ],
)
def test_a_slip_in_a_layout_is_named(tmp_path, old, new, message):
    (tmp_path / "t.toml").write_text(LAYOUTS["madikeri"].read_text().replace(old, new))
    with pytest.raises(EigenvoxError, match=message):
        read_layout(tmp_path / "t.toml")


@needs_shared
def test_kajarekars_rows_are_the_papers():
    paper = " ".join((SHARED / "papers/kajarekar_across_phone_jfa.txt").read_text("utf-8").split())
    all_rows = [row for table in tomllib.loads(LAYOUTS["kajarekar"].read_text())["table"] for row in table["rows"]]
    assert all(" ".join(row["published"]) in paper for row in all_rows)
    # A system that stands in several tables has the same figures in each.
    pairs = {(name, *row["published"][2 * at : 2 * at + 2]) for row in all_rows for at, name in enumerate(row["of"])}
    assert len(pairs) == len({name for name, *_ in pairs}) == 24
