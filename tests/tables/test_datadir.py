import pytest

from support import refusal, run

CALLS = {
    "wav.scp": "r1 my calls/1.wav\nr2 sox 2.sph -t wav - |\n",
    "segments": "a1 r1 0 1\na2 r1 1 2\nb1 r2 0 1\n",
    "utt2spk": "a1 ann\na2 ann\nb1 bob\n",
    "spk2utt": "ann a1 a2\nbob b1\n",
    "spk2gender": "ann f\nbob m\n",
    "reco2dur": "r1 2\nr2 1\n",
    "text": "a1 hello there\na2\nb1 yes\n",
    "speech.ctm": "b1 1 0 1 yes\nr1 A 0 1 hello\n",
}


def make(directory, files):
    directory.mkdir()
    for name, text in files.items():
        (directory / name).write_text(text)
    return directory


def contents(directory):
    return {path.name: path.read_text() for path in directory.glob("[!.]*")}


@pytest.fixture
def calls(tmp_path):
    return make(tmp_path / "calls", CALLS)


def test_subsets_carry_every_table_and_combine_to_the_whole(calls, tmp_path):
    (tmp_path / "list").write_text("\ufeffann and more\r\n")
    run("steps/subset_data.py", "--speakers", tmp_path / "list", calls, tmp_path / "f")
    run("steps/subset_data.py", "--gender", "m", calls, tmp_path / "m")
    assert contents(tmp_path / "m") == {
        "wav.scp": "r2 sox 2.sph -t wav - |\n",
        "segments": "b1 r2 0 1\n",
        "utt2spk": "b1 bob\n",
        "spk2utt": "bob b1\n",
        "spk2gender": "bob m\n",
        "reco2dur": "r2 1\n",
        "text": "b1 yes\n",
        "speech.ctm": "b1 1 0 1 yes\n",
    }
    run("steps/combine_data.py", tmp_path / "m", tmp_path / "f", tmp_path / "m", tmp_path / "all")
    assert contents(tmp_path / "all") == CALLS


def test_a_count_is_a_repeatable_draw(calls, tmp_path):
    for name in "xy":
        run("steps/subset_data.py", "--count=2", calls, tmp_path / name)
    assert contents(tmp_path / "x") == contents(tmp_path / "y")
    assert contents(tmp_path / "x")["segments"].count("\n") == 2
    assert "only 3 utterances" in refusal("steps/subset_data.py", "--count=4", calls, tmp_path / "x")


def test_a_list_may_name_only_what_is_there(calls, tmp_path):
    (tmp_path / "list").write_text("a2\nzz\n")
    assert "list:2: zz" in refusal("steps/subset_data.py", "--utterances", tmp_path / "list", calls, tmp_path)
    assert "never written to" in refusal("steps/subset_data.py", "--count=1", calls, calls)


def test_whole_recordings_join_segments(calls, tmp_path):
    files = {"wav.scp": "c1 c.wav\n", "utt2spk": "c1 cy\n", "phones.mlf": '"c1.rec"\n0 100000 s\n.\n'}
    out = tmp_path / "all"
    run("steps/combine_data.py", make(tmp_path / "earlier", {"feats.scp": "left over\n"}), out)
    whole = make(tmp_path / "whole", files)
    assert "made from other inputs" in refusal("steps/combine_data.py", calls, whole, out)
    said = run("steps/combine_data.py", "--overwrite=true", calls, whole, out).stderr
    combined = contents(out)
    assert combined["segments"] == CALLS["segments"] + "c1 c1 0 -1\n"
    assert combined["phones.ctm"] == "c1 1 0.000 0.010 s\n"
    assert "left out spk2gender" in said and not {"spk2gender", "feats.scp"} & combined.keys()


def test_swapped_arguments_destroy_nothing(calls, tmp_path):
    two, one = tmp_path / "two", tmp_path / "one"
    for _ in range(2):
        run("steps/subset_data.py", "--count=2", calls, two)
    run("steps/subset_data.py", "--count=1", two, one)
    before = contents(two)
    assert "not made by this script" in refusal("steps/subset_data.py", two, calls)
    assert f"other inputs ({calls})" in refusal("steps/subset_data.py", one, two)
    for out in calls, two:
        assert "not made by this script" in refusal("steps/combine_data.py", "--overwrite=true", one, out)
    assert (contents(calls), contents(two)) == (CALLS, before)


def test_conflicts_are_all_named(calls, tmp_path):
    other = make(tmp_path / "other", CALLS | {"spk2gender": "ann Female\nbob F\n", "reco2dur": "r1 3\n"})
    message = refusal("steps/combine_data.py", calls, other, tmp_path / "all")
    assert f"bob differs between {calls}/spk2gender and {other}/spk2gender" in message
    assert "r1 differs" in message and "ann differs" not in message
    features = make(tmp_path / "features", {"feats.scp": "z z.ark:1\n"})
    assert "one in common" in refusal("steps/combine_data.py", calls, features, tmp_path / "all")
    assert not (tmp_path / "all").exists()
