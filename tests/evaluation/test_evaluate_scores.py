import html
import json
import os
import re
import shutil
import tomllib

import numpy as np
import pytest

from eigenvox.errors import EigenvoxError
from eigenvox.evaluation.decisions import channel_entry
from eigenvox.evaluation.metrics import Costs, Roc
from eigenvox.evaluation.papers import read_layout
from evaluation.made_up import write_experiment, write_lines, write_record
from support import ROOT, SHARED, needs, needs_shared, refusal, run

STEP = "steps/evaluate_scores.py"
ODD_NAME = "<b>größe & $x$ | *y*"
LAYOUTS = {name: ROOT / f"conf/tables/{name}.toml" for name in ("madikeri", "kajarekar")}
TICK = r'<text x="([\d.]+)" y="[\d.]+">([\d.\N{MINUS SIGN}]+)</text>'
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
    channels = [channel_entry(ODD_NAME, [9, 9, 9, -1000, 5, 0, 0, 0, 0], [1] * 4 + [0] * 5)]
    odd = {"title": ODD_NAME, "command": ODD_NAME, "notices": [ODD_NAME], "channels": channels}
    write_record(directory / "run.json", final="hybrid", **odd)
    write_lines(directory / "utt2dur", [f"t{test}" for test in range(160)], [1.5, 5, 7, 80] * 40)
    options = ["--run=run.json", "--conditions=conditions", "--model2gender=model2gender", "--calibrated=final"]
    options += ["--test-seconds=utt2dur", *(f"--tables={path}" for path in LAYOUTS.values())]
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


def test_the_top_says_what_verify_will_do(full):
    _, (is_target, scores), results, text, page, printed = full
    accepted = scores["hybrid"] >= np.log(99)
    false_accepts, misses = 100 * accepted[~is_target].mean(), 100 * (~accepted[is_target]).mean()
    final = results["systems"]["final"]
    assert [final["decision"][f"{kind}_percent"] for kind in ("false_accept", "miss")] == [
        pytest.approx(rate) for rate in (false_accepts, misses)
    ]
    for shown in (text.split("##")[0], page.split("</header>")[0], printed.splitlines()[7]):
        assert f"{false_accepts:.2f}%" in shown and f"{misses:.1f}%" in shown
    assert results["systems"][JFA]["decision"] is None
    roc = Roc(scores["hybrid"][is_target], scores["hybrid"][~is_target])
    assert final["min_dcf"]["voxceleb"] == roc.min_dcf(Costs(1, 1, 0.01))
    assert rows(text, "Through simulated channels")[0][1:3] == ["20.00%", "25.0%"]


def test_a_channel_entry_leaves_silence_out_of_cllr_alone():
    entry = channel_entry("phone", np.array([0, -1000, 0, 0.0]), np.array([True, True, False, False]))
    rates = {"false_accept_rate": 0, "miss_rate": 1, "eer": 50, "cllr": 1, "min_cllr": 1}
    assert entry == pytest.approx({"name": "phone", "targets": 2, "nontargets": 2, **rates})


@pytest.mark.parametrize(
    ("scores", "advice"), [([9, -9], None), ([29, 11], "eigenvox adapt"), ([4, -4], "rejects most true speakers")]
)
def test_advice_and_the_threshold_on_the_histogram(tmp_path, scores, advice):
    write_small(tmp_path, ["target", "nontarget"], scores)
    _, text, page, printed = evaluate(tmp_path, "--calibrated=mine", "trials", "mine")
    assert (advice in text and advice in printed) if advice else "Notices" not in text
    histogram = page.split("Scores, mine")[2]
    ticks = {float(label.replace("\N{MINUS SIGN}", "-")): float(x) for x, label in re.findall(TICK, histogram)}
    drawn = float(re.search(r'd="M([\d.]+),[^>]*dasharray', histogram)[1])
    assert drawn == pytest.approx(np.polyval(np.polyfit(list(ticks), list(ticks.values()), 1), np.log(99)), abs=0.2)


def test_the_eer_is_given_by_test_length(full):
    directory, (is_target, scores), results, text, *_ = full
    test = np.char.lstrip(np.loadtxt(directory / "trials", str, usecols=1), "t").astype(int)
    lengths = {"0 to 2 s": test % 4 == 0, "5 to 10 s": np.isin(test % 4, (1, 2)), "60 s or more": test % 4 == 3}
    assert [row[0] for row in rows(text, "The main system, by test length")] == list(lengths)
    for name, kept in lengths.items():
        expected = Roc(scores["hybrid"][is_target & kept], scores["hybrid"][~is_target & kept]).eer()
        assert results["test_lengths"][name]["eer"] == pytest.approx(100 * expected)


def test_planted_errors_are_found(tmp_path):
    model, test = np.indices((6, 24)).reshape(2, -1)
    speaker = test // 4
    scores = np.where(model == speaker, 5.0, -5) + test / 100
    scores[(model == speaker) & (speaker == 2)] -= 20  # Speaker 2 is never recognised,
    scores[(model + speaker == 9) & (test != 16)] += 12  # and speakers 4 and 5 pass for each other.
    names = np.char.add("m", model.astype(str)), np.char.add("t", test.astype(str))
    write_lines(tmp_path / "trials", *names, np.where(model == speaker, "target", "nontarget"))
    write_lines(tmp_path / "mine", *names, scores)
    write_lines(tmp_path / "utt2spk", names[1][:24], np.char.add("<p>", speaker[:24].astype(str)))
    results, text, page, _ = evaluate(tmp_path, "--utt2spk=utt2spk", "trials", "mine")
    errors = results["errors"]
    assert errors["worst_nontargets"][0] == {"model": "m4", "test": "t23", "score": pytest.approx(7.23)}
    assert [row[1] for row in rows(text, "Lowest-scoring target")[:5]] == ["t8", "t9", "t10", "t11", "t0"]
    assert [list(row.values()) for row in errors["speakers"]] == [
        ["<p>2", 4, 4, 0, 0],
        ["<p>4", 4, 0, 4, 3],
        ["<p>5", 4, 0, 3, 4],
    ]
    pair = {"speakers": ["<p>4", "<p>5"], "trials": 8, "false_accepts": 7, "highest": pytest.approx(7.23)}
    assert errors["pairs"] == [pair]
    assert "<p>4" not in page and "&lt;p&gt;4" in page


@pytest.mark.parametrize("name", ["RESULTS.md", "results.json", "report.html"])
def test_only_our_own_reports_are_overwritten(tmp_path, name):
    write_small(tmp_path, ["target", "nontarget"], [1, 0])
    assert evaluate(tmp_path, "trials", "mine") == evaluate(tmp_path, "trials", "mine")
    (tmp_path / "out" / name).write_text('{"systems": "mine"}')
    assert f"out/{name} is not as eigenvox wrote it" in refusal(STEP, "trials", "mine", "out", cwd=tmp_path)
    assert (tmp_path / "out" / name).read_text() == '{"systems": "mine"}'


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
          const boxes = [...page.querySelectorAll("div > svg")].map(svg => svg.getBoundingClientRect());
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


def test_no_speech_ranks_below_real_scores_that_are_lower_still(tmp_path):
    write_small(tmp_path, ["target"] * 2 + ["nontarget"] * 2, [-2000, -3000, -1000, -4000])
    results = evaluate(tmp_path, "trials", "mine")[0]
    mine = results["systems"]["mine"]
    assert (mine["eer"], mine["min_cllr"], mine["no_speech"], results["errors"]["speakers"]) == (0, 0, 1, [])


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
        ("--test-seconds=bad trials mine out", "t0 4,5", "the length of t0 is '4,5'"),
        ("--test-seconds=bad trials mine out", "other 4", "names none of the tests"),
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
