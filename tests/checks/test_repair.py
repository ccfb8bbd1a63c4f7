import shutil

from support import refusal, run


def test_the_copy_passes_and_keeps_the_features_already_made(corpus):
    corpus.write("train/text", "a1 one", "b1 two")
    corpus.write("train/phones.ctm", "a1 1 0 1 S", "b1 1 0 1 M")
    corpus.write("conditions/first", "eve t1")
    corpus.write("conditions/both", "eve t1", "eve t2")
    corpus.check()
    sources = corpus.read("train/utt2source")
    (corpus.root / "t1.wav").unlink()
    corpus.add("train/wav.scp", f"a2 {corpus.root}/a2.wav", "b1 another.wav", f"leak {corpus.root}/e1.wav")
    corpus.add("train/phones.ctm", "a1 1 oops")
    corpus.add("trials", "zed t2 nontarget", "eve t2 oops")

    fixed = corpus.root / "fixed"
    account = run("steps/fix_data.py", corpus.data, fixed).stderr
    for words in (
        "2 of 5 train utterances",
        "kept all 2 enroll",
        "2 of 4 trials",
        "condition first",
        "malformed lines",
    ):
        assert words in account
    assert (fixed / "dropped/train").read_text() == "b1\nleak\n"
    assert (fixed / "dropped/trials").read_text() == "eve t1 target\nzed t2 nontarget\n"
    assert (fixed / "train/text").read_text() == "a1 one\n"

    corpus.data = fixed
    assert corpus.check()["conditions"] == ["both"]
    assert corpus.read("trials") == ["fred t2 target", "eve t2 nontarget"]
    assert corpus.read("train/phones.ctm") == ["a1 1 0.000 1.000 S"]
    assert corpus.read("train/utt2source") == [line for line in sources if not line.startswith("b1")]


def test_only_its_own_output_is_replaced(corpus):
    other = shutil.copytree(corpus.data, corpus.root / "other")
    (other / "train/text").write_text("a1 one\n")
    assert "not made by this script" in refusal("steps/fix_data.py", corpus.data, other)
    assert (other / "train/text").read_text() == "a1 one\n"
    for _ in range(2):
        run("steps/fix_data.py", corpus.data, corpus.out)
    assert "other inputs" in refusal("steps/fix_data.py", other, corpus.out)


def test_what_needs_a_decision_is_not_dropped(corpus):
    corpus.audio("a1", channels=2)
    assert "--channel" in refusal("steps/fix_data.py", corpus.data, corpus.out)
    message = refusal("steps/fix_data.py", "--channel=1", "--sample-rate=16000", corpus.data, corpus.out)
    assert "nothing would be left of train/" in message
    assert not corpus.out.exists()
    assert "never written to" in refusal("steps/fix_data.py", corpus.data, corpus.data)
