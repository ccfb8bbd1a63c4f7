"""The files that people really have."""

import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile
import soxr

from eigenvox.tables.archives import open_table
from eigenvox.tables.text import read_table, write_table
from recipes import assert_close
from support import ROOT, needs_phone_loop, run


def first_keys(tiny, part, count=1):
    return list(tiny.table(f"{part}/wav.scp"))[:count]


def silence(tiny, part, keys):
    paths = {key: tiny.data / f"silent-{key}.wav" for key in keys}
    for number, path in enumerate(paths.values()):
        soundfile.write(path, np.zeros(16000 + number + 100 * len(part)), 8000)
    tiny.change(f"{part}/wav.scp", paths)


def test_faults_stop_the_run_before_training_and_are_all_named(tiny, tmp_path):
    gone, cut = first_keys(tiny, "train", 2)
    whole = open(tiny.table("train/wav.scp")[cut], "rb").read()  # noqa: PTH123, SIM115
    (tmp_path / "cut.wav").write_bytes(whole[:-5000])
    tiny.change("train/wav.scp", {gone: tmp_path / "gone.wav", cut: tmp_path / "cut.wav"})
    model, test, _ = (tiny.data / "trials").read_text().splitlines()[0].split()
    with (tiny.data / "trials").open("a") as trials:
        trials.write(f"nobody {test} target\n{model} nothing nontarget\n")
    fresh = tiny.at(tmp_path / "fresh")
    said = fresh.refusal()
    assert all(name in said for name in (gone, cut, "nobody", "nothing"))
    assert [path.name for path in fresh.exp.iterdir() if path.is_dir()] == ["checked"]


def test_mending_one_file_keeps_the_other_features(reference, tiny, tmp_path):
    (key,) = first_keys(tiny, "train")
    samples, rate = soundfile.read(tiny.table("train/wav.scp")[key], dtype="int16")
    flac = tmp_path / "damaged.flac"
    soundfile.write(flac, samples, rate)
    whole = flac.read_bytes()
    flac.write_bytes(whole[:6000] + bytes(3000) + whole[9000:])
    tiny.change("train/wav.scp", {key: flac})
    fresh = tiny.at(tmp_path / "fresh")
    assert key in fresh.refusal()
    assert not (fresh.exp / "ubm").exists()
    flac.write_bytes(whole)
    fresh.run()
    assert sorted(len(read_table(scp)) for scp in fresh.exp.glob("features/train/split*/wav.*.scp")) == [1, 144]
    assert fresh.text() == reference.text()


def test_trials_without_speech_are_rejected_and_counted(reference, tiny):
    (skipped,), (test,) = first_keys(tiny, "train"), first_keys(tiny, "test")
    model = next(iter(tiny.table("enroll/utt2spk").values()))
    silence(tiny, "train", [skipped])
    silence(tiny, "test", [test])
    silence(tiny, "enroll", [key for key, name in tiny.table("enroll/utt2spk").items() if name == model])
    tiny.run()
    silent = np.array([model == line.split()[0] or test == line.split()[1] for line in reference.text().splitlines()])
    assert (tiny.scores()[silent] == -1000).all() and (tiny.scores()[~silent] > -1000).all()
    assert skipped in tiny.notices()
    assert f"{silent.sum()} trials" in (tiny.exp / "RESULTS.md").read_text()


def test_much_silence_in_training_is_an_error(tiny):
    silence(tiny, "train", first_keys(tiny, "train", 8))
    assert "8 of the 144 utterances of train have no speech, which is more than 5%" in tiny.refusal()


def test_untidy_tables_and_mixed_audio_give_the_clean_scores(reference, tiny, tmp_path):
    sources = tiny.table("test/wav.scp")
    for number, (key, path) in enumerate(list(sources.items())[:3]):
        samples, rate = soundfile.read(path)
        sources[key] = tmp_path / f"it's $a {number}.wav"
        other = [(samples / 8, rate, "FLOAT"), (samples, rate, "PCM_24"), (np.c_[samples, samples], rate, "PCM_16")]
        soundfile.write(sources[key], *other[number])
    tiny.change("test/wav.scp", sources)
    tiny.change(
        "enroll/spk2gender", {k: {"m": "M", "f": "Female"}[g] for k, g in tiny.table("enroll/spk2gender").items()}
    )
    for table in [*tiny.data.glob("*/utt2*"), *tiny.data.glob("*/wav.scp"), tiny.data / "trials"]:
        lines = [line.replace(" ", "\t", 1) for line in table.read_text().splitlines()]
        table.write_bytes(("\ufeff" + "\r\n\r\n".join(lines if table.name == "trials" else lines[::-1])).encode())
    fresh = tiny.at(tmp_path / "fresh")
    fresh.run()
    assert_close(fresh.scores(), reference.scores())


def test_awkward_paths_keys_and_locale_change_nothing(reference, tmp_path):
    recipe = tmp_path / 'it\'s a "$recipe" JOB {}'
    shutil.copytree(ROOT, recipe, ignore=shutil.ignore_patterns(".*", "data", "exp", "tests", "__pycache__"))
    (recipe / ".venv").symlink_to(ROOT / ".venv")
    odd = reference.copy(tmp_path / "dätä, `false` $HOME")
    test = first_keys(odd, "test")[0]
    for table in [*odd.data.glob("test/*"), *odd.data.glob("conditions/*"), odd.data / "trials"]:
        lines = [
            " ".join("試験;$(x)" if word == test else word for word in line.split())
            for line in table.read_text().splitlines()
        ]
        table.write_text("\n".join(lines))
    odd = odd.at(odd.exp.with_name("JOB 'one'; \"two\""))
    run(recipe / "run.sh", *odd.words("--nj", 2), cwd=tmp_path, env=os.environ | {"LC_ALL": "C", "PYTHONPATH": ""})
    assert "試験;$(x)" in odd.text()
    assert_close(odd.scores(), reference.scores())


def test_a_list_without_labels_gives_scores_alone(reference, tiny):
    shutil.rmtree(tiny.data / "conditions")
    (tiny.data / "trials").write_text("".join(line.rpartition(" ")[0] + "\n" for line in reference.text().splitlines()))
    assert "EER" not in tiny.run()
    assert tiny.text() == reference.text()


def test_narrowband_audio_is_not_passed_off_as_wideband(tiny):
    assert "--sample-rate 8000" in tiny.refusal("--sample-rate", 16000)


def test_too_little_data_adapts_with_notices(tiny):
    keys = list({speaker: key for key, speaker in tiny.table("train/utt2spk").items()}.values())[:5]
    run(
        "steps/subset_data.py",
        "--utterances",
        "/dev/stdin",
        tiny.data / "train",
        tiny.data / "few",
        input="\n".join(keys),
    )
    shutil.rmtree(tiny.data / "train")
    (tiny.data / "few").rename(tiny.data / "train")
    tiny.run("--num-gauss", 2048, "--nj", 6, "--score-norm", "as")
    for notice in ("Gaussians, not 2048", "T has rank 4, not 10", "plain cosine", "The cohort has 5 speakers"):
        assert notice in tiny.notices()
    assert np.isfinite(tiny.scores()).all()
    assert "two utterances or more" in tiny.refusal("--method", "jfa")


def test_speech_marks_take_the_detectors_place(reference, tiny):
    marked, other = first_keys(tiny, "train", 2)
    (tiny.data / "train/speech.ctm").write_text(f"{marked} 1 0.5 0.5 hello\n{marked} 1 1.5 0.25 there\n")
    tiny.run("--stop-stage", 1)
    vad, before = (open_table(f"scp:{run.exp / 'features/train/vad.scp'}") for run in (tiny, reference))
    assert np.flatnonzero(vad[marked]).tolist() == [*range(49, 99), *range(149, 174)]
    np.testing.assert_array_equal(vad[other], before[other])


def test_lists_choose_the_data_of_each_part(tiny, tmp_path):
    speakers = sorted(set(tiny.table("train/utt2spk").values()))
    options = []
    for role, chosen in {
        "ubm": speakers[:4],
        "subspace": speakers[4:10],
        "backend": speakers[6:],
        "cohort": speakers[:3],
    }.items():
        write_table(tmp_path / role, dict.fromkeys(chosen, ""))
        options += [f"--{role}-list", tmp_path / role]
    tiny.run(*options, "--score-norm", "s")
    used = {
        "ubm/pooled/sample.scp": speakers[:4],
        "subspaces/fa/split*/stats.1.scp": speakers[4:10],
        "vectors/backend/ivector.scp": speakers[6:],
        "vectors/cohort_tests/vectors.scp": speakers[:3],
    }
    for pattern, chosen in used.items():
        assert {tiny.table("train/utt2spk")[key] for key in read_table(next(tiny.exp.glob(pattern)))} == set(chosen)
    (tmp_path / "ubm").write_text("stranger\n")
    assert "stranger" in tiny.refusal(*options)


def test_phone_classes_stay_on_their_frames_and_add_up(tiny, tmp_path):
    """One recording at another rate holds the utterance late, behind another's audio."""
    key, other = first_keys(tiny, "train", 2)
    jfa = ["--method", "jfa", "--remove", "phone", "--stop-stage", 3]
    tiny = tiny.extended("system ivector")
    tiny.run(*jfa)
    whole = open_table(f"scp:{tiny.exp / 'stats/train/stats.scp'}")[key]
    classes = open_table(f"scp:{tiny.exp / 'stats/phones/stats.scp'}")
    before = {name: classes[name] for name in classes if name.startswith(f"{key}:")}
    assert len(before) >= 3
    np.testing.assert_allclose(sum(before.values()), whole, atol=1e-3)

    sources = tiny.table("train/wav.scp")
    samples = np.r_[soundfile.read(sources[other])[0][:8000], soundfile.read(sources[key])[0]]
    soundfile.write(tmp_path / "long.wav", soxr.resample(samples, 8000, 22050), 22050, "FLOAT")
    write_table(
        tiny.data / "train/wav.scp", {f"r-{k}": path for k, path in (sources | {key: tmp_path / "long.wav"}).items()}
    )
    write_table(tiny.data / "train/segments", {k: f"r-{k} {int(k == key)} -1" for k in sources})
    lines = [line.split() for line in (tiny.data / "train/phones.ctm").read_text().splitlines()]
    ctm = (f"r-{k} 1 {float(start) + (k == key):.3f} {length} {label}\n" for k, _, start, length, label in lines)
    (tiny.data / "train/phones.ctm").write_text("".join(ctm))
    tiny.run(*jfa)
    after = open_table(f"scp:{tiny.exp / 'stats/phones/stats.scp'}")
    for name, stats in before.items():
        assert after[name][:, 0].sum() == pytest.approx(stats[:, 0].sum(), abs=2)


def test_an_unmapped_phone_is_named(tiny):
    (key,) = first_keys(tiny, "train")
    (tiny.data / "train/phones.ctm").write_text(f"{key} 1 0 1 tS_\n")
    assert "tS_" in tiny.extended("system p method=jfa remove=phone").refusal()


@needs_phone_loop
def test_the_phone_loop_stands_in_for_missing_alignments(tiny):
    (tiny.data / "train/phones.ctm").unlink()
    tiny.extended("system p method=jfa remove=phone jfa_rank=4 jfa_iters=1 subspace_list=" + str(tiny.data / "few"))
    (tiny.data / "few").write_text("\n".join(first_keys(tiny, "train", 9)))
    replace(tiny, config=tiny.exp.with_suffix(".conf")).run()
    assert "model-labelled" in tiny.notices()
    labels = {line.split()[4] for line in (tiny.exp / "phones/train/phones.ctm").read_text().splitlines()}
    assert "SIL" in labels and len(labels) > 10
    assert tiny.results()["systems"]["p"]["eer"] < 30


def test_augmented_copies_never_stand_in_for_the_features_of_a_mended_corpus(reference, tiny):
    tiny.run("--method", "jfa", "--augment-seconds", 60, "--stop-stage", 1)
    shutil.rmtree((tiny.exp / "features/train").resolve())
    tiny.run("--stop-stage", 1)
    ours, wanted = (dict(open_table(f"scp:{run.exp / 'features/train/feats.scp'}")) for run in (tiny, reference))
    np.testing.assert_equal(ours, wanted)


def test_several_front_ends_decode_a_recording_once(reference, tiny, tmp_path):
    sources = tiny.table("train/wav.scp")
    tiny.change(
        "train/wav.scp", {key: f"echo {key} >>{tmp_path}/reads; cat {sources[key]} |" for key in list(sources)[:3]}
    )
    both = tiny.extended("system other num_ceps=12").at(tmp_path / "both")
    both.run("--nj", 1, "--stop-stage", 0)
    (tmp_path / "reads").unlink()
    both.run("--nj", 1)
    assert (tmp_path / "reads").read_text().split() == list(sources)[:3]
    assert both.text() == reference.text()
    assert not (both.exp / ".scratch").exists()


def test_too_few_speakers_to_calibrate_stops_before_training(tiny):
    five = sorted(set(tiny.table("train/utt2spk").values()))[:5]
    write_table(
        tiny.data / "train/utt2spk", {key: name for key, name in tiny.table("train/utt2spk").items() if name in five}
    )
    assert "needs 6 training speakers with two utterances or more, not 5" in tiny.refusal("--calibrate", "true")
