"""Using a trained model as an engineer would: any audio in, a chosen operating point, many speakers and threads."""

import io
import json
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest
import soundfile

from eigenvox import DecisionSettings, EigenvoxError, EigenvoxWarning, Enrolment, Verifier, __version__
from eigenvox.store.writers import sole_writer
from eigenvox.tables.text import invert
from recipes import eigenvox, trial
from support import needs, run

pytestmark = pytest.mark.xdist_group("default")


@pytest.fixture(scope="module")
def verifier(default):
    return Verifier(default.exp / "model")


@pytest.fixture(scope="module")
def best(default, verifier, tmp_path_factory):
    """The surest target trial: the enrolment's path and files, the test, and the recipe's score."""
    files, test, score = trial(default, default.scores().argmax())
    path = tmp_path_factory.mktemp("enrolments") / "best.enrolment"
    verifier.enroll(files).save(path)
    return path, files, test, score


def files_by_speaker(default, part):
    sources = default.table(f"{part}/wav.scp")
    return {
        name: [sources[key] for key in keys]
        for name, keys in invert({key: key.split("-")[0] for key in sources}).items()
    }


def test_every_kind_of_input_gives_the_score(verifier, best):
    path, files, test, score = best
    content, enrolment = open(test, "rb").read(), Enrolment.load(path)  # noqa: PTH123, SIM115
    for audio in (test, content, io.BytesIO(content), soundfile.read(test), soundfile.read(test, dtype="int16")):
        assert verifier.verify(enrolment, audio).score == pytest.approx(score, abs=2e-3)
    np.testing.assert_array_equal(verifier.enroll(soundfile.read(files[0])).vector, verifier.enroll(files[0]).vector)
    for wrong in (None, 3, np.zeros(9), {"a": 1}):
        for call in (verifier.enroll, verifier.embed, lambda audio: verifier.verify(enrolment, audio)):
            with pytest.raises(EigenvoxError):
                call(wrong)
    with open(test, "rb") as stream:  # noqa: PTH123
        piped = eigenvox("verify", "--json", verifier.directory, path, "-", stdin=stream)
    assert json.loads(piped.stdout)["score"] == pytest.approx(score, abs=2e-3)


@needs("ffmpeg", "sox")
def test_mono_saved_as_stereo_gives_the_score_and_a_phones_m4a_is_accepted(verifier, best, tmp_path):
    path, _, test, score = best
    run("sox", test, "-e", "float", tmp_path / "left.wav", "remix", 1, 0)
    run("sox", test, "-e", "float", "-c", 2, tmp_path / "both.wav")
    for name in ("left.wav", "both.wav"):
        assert verifier.verify(Enrolment.load(path), tmp_path / name).score == pytest.approx(score, abs=2e-3)
    run("ffmpeg", "-v", "error", "-i", test, "-ac", 2, "-ar", 44100, "-b:a", "128k", tmp_path / "call.m4a")
    assert verifier.verify(Enrolment.load(path), tmp_path / "call.m4a")


def test_a_false_accept_rate_holds_on_the_held_out_trials(default, verifier, tmp_path):
    scoring = default.exp / "scoring"
    trials = next(default.exp.glob("plan/scoring/calibration.trials"))
    command = json.loads((scoring / "calibration/stamp.json").read_text())["command"].split()
    run(*command[:-1], f"--apply={scoring / 'calibration'}", tmp_path / "ratios")
    ratios, listed = np.loadtxt(tmp_path / "ratios/scores", usecols=2), np.loadtxt(trials, str)
    channels, is_impostor = (
        (np.char.find(listed[:, :2], "@") >= 0).sum(axis=1),
        (listed[:, 2] == "nontarget") & (ratios > -1000),
    )
    for rate in (0.02, 0.1):
        threshold = verifier.threshold(DecisionSettings(false_accept_rate=rate)).value
        # The rate holds whether no side, one side or both came through a channel.
        assert (
            0.5 * rate
            < max(np.mean(ratios[is_impostor & (channels == sides)] >= threshold) for sides in range(3))
            <= rate
        )
    with pytest.raises(EigenvoxError, match="too few to set a rate of 1e-06") as refused:
        verifier.threshold(DecisionSettings(false_accept_rate=1e-6))
    advised = float(str(refused.value).split("--false-accept-rate ")[1].split()[0])
    assert verifier.threshold(DecisionSettings(false_accept_rate=advised)).value > 0


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--threshold", 1000], 3, "1000.00 (as given)"),
        (["--threshold", 0], 0, "0.00 (as given)"),
        (["--threshold=-5"], 1, "would accept almost everyone"),
        (["--prior", 0.5, "--miss-cost", 100], 1, "would accept almost everyone"),
        (["--threshold", 1, "--false-accept-rate", 0.1], 1, "only one of"),
        (["--threshold", "nan"], 1, "finite"),
    ],
)
def test_the_threshold_is_chosen_and_never_lets_everyone_in(verifier, best, options, status, message):
    done = eigenvox("verify", "--json", *options, verifier.directory, best[0], best[2], check=False)
    assert done.returncode == status and message in done.stderr
    assert json.loads(done.stdout).get("accepted", False) is (status == 0)


@pytest.mark.parametrize("name", ["-h", "--help", "-hx"])
def test_a_strangers_file_named_like_help_is_not_accepted(default, verifier, best, tmp_path, name):
    shutil.copy(default.table("train/wav.scp").popitem()[1], tmp_path / name)
    assert eigenvox("verify", verifier.directory, best[0], name, cwd=tmp_path, check=False).returncode == (
        2 if name == "-hx" else 3
    )
    assert eigenvox("verify", "--help").stdout.startswith("usage: ")


def test_identify_allows_for_the_number_of_enrolments(default, verifier, best, tmp_path):
    eigenvox("enroll-all", verifier.directory, default.data / "train", tmp_path)
    strangers = sorted(tmp_path.glob("*.enrolment"))
    assert len(strangers) == 48
    done = eigenvox("identify", "--json", "--top", 2, verifier.directory, best[2], *strangers, check=False)
    result = json.loads(done.stdout)
    assert (done.returncode, result["speaker"], len(result["ranking"])) == (
        3,
        None,
        2,
    ) and "none of them" in done.stderr
    assert np.log(2 * 48) < result["ranking"][0]["threshold"] < np.log(2 * 48) + 0.5
    assert json.loads(eigenvox("identify", "--json", verifier.directory, best[2], *strangers, best[0]).stdout)[
        "speaker"
    ] == str(best[0])
    closed = json.loads(eigenvox("identify", "--json", "--closed-set", verifier.directory, best[2], *strangers).stdout)
    assert (
        closed["speaker"] == result["ranking"][0]["enrolment"]
        and sum(entry["accepted"] for entry in closed["ranking"]) == 1
    )


def test_identify_names_nobody_who_is_no_likelier_than_the_others_together(verifier, best):
    enrolment = Enrolment.load(best[0])
    alone, triplets = (verifier.identify(dict.fromkeys(names, enrolment), best[2]) for names in ("a", "abc"))
    assert alone["a"].threshold == pytest.approx(np.log(2)) and not any(triplets.values())
    assert triplets["a"].threshold == pytest.approx(np.log(2 * (3 + 2 * np.exp(best[3]))), abs=5e-3)
    assert verifier.verify(enrolment, best[2]).threshold == pytest.approx(np.log(99))


def test_a_rejection_says_when_more_speech_could_turn_it(default, verifier, best):
    files, stranger, _ = trial(default, default.scores().argmin())
    assert not verifier.verify(verifier.enroll(files), stranger).needs_more_speech
    assert not verifier.verify(Enrolment.load(best[0]), best[2]).needs_more_speech
    done = eigenvox("verify", "--json", "--threshold", best[3] + 1, verifier.directory, best[0], best[2], check=False)
    assert json.loads(done.stdout)["needs_more_speech"] is True and "More speech could turn" in done.stderr


def test_find_marks_the_enrolled_speakers_and_no_stranger(default, verifier, tmp_path):
    speakers = files_by_speaker(default, "test")
    names, pieces, truth = list(speakers)[:2], [], []
    for name in names:
        verifier.enroll(speakers[name][:6]).save(tmp_path / f"{name} x.enrolment")
    for name in [names[0], list(speakers)[2], names[1], list(speakers)[3], names[0]]:
        pieces += [soundfile.read(file)[0] for file in speakers[name][6:]]
        truth += [name] * (sum(map(len, pieces)) // 800 - len(truth))
    soundfile.write(tmp_path / "a talk.wav", np.concatenate(pieces), 8000)
    rttm = eigenvox(
        "find", "--prior", 0.5, verifier.directory, tmp_path / "a talk.wav", *tmp_path.glob("*.enrolment")
    ).stdout
    found = np.full(len(truth), "", object)
    for line in rttm.splitlines():
        kind, recording, _, start, length, _, _, name, _, _ = line.split()
        assert (kind, recording) == ("SPEAKER", "a%20talk")
        found[round(10 * float(start)) : round(10 * (float(start) + float(length)))] = name.removesuffix("%20x")
    right = found == np.array(truth, object)
    assert right.sum() > 0.7 * np.isin(truth, names).sum() and right.sum() > 0.85 * (found != "").sum()


def test_enroll_keeps_what_exists_and_adding_equals_enrolling_at_once(verifier, best, tmp_path):
    model, path, (whole, files, *_) = verifier.directory, tmp_path / "speaker", best
    eigenvox("enroll", model, path, files[0])
    assert path.stat().st_mode & 0o777 == 0o600
    before = path.read_bytes()
    assert (
        "Give --add" in eigenvox("enroll", model, path, *files[1:], check=False).stderr and path.read_bytes() == before
    )
    path.chmod(0o640)
    added = json.loads(eigenvox("enroll", "--add", "--json", model, path, *files[1:]).stdout)
    np.testing.assert_allclose(Enrolment.load(path).vector, Enrolment.load(whole).vector, atol=1e-5)
    assert added["speech_seconds"] == pytest.approx(Enrolment.load(whole).speech_seconds)
    eigenvox("enroll", "--replace", model, path, files[0])
    assert path.read_bytes() == before and path.stat().st_mode & 0o777 == 0o640


def test_a_recording_counts_once_and_adding_needs_an_enrolment(verifier, best, tmp_path):
    whole, files = Enrolment.load(best[0]), best[1]
    with pytest.warns(EigenvoxWarning, match="counts once"):
        again = verifier.enroll([soundfile.read(files[0]), files[1]], add_to=verifier.enroll([*files, files[0]]))
    assert again.speech_seconds == pytest.approx(whole.speech_seconds)
    np.testing.assert_allclose(again.vector, whole.vector, atol=1e-5)
    done = eigenvox("enroll", "--add", verifier.directory, tmp_path / "mistyped", files[0], check=False)
    assert done.returncode == 1 and "to add to" in done.stderr and not list(tmp_path.iterdir())


def test_additions_at_once_all_count_and_a_killed_writers_file_is_cleared(verifier, best, tmp_path):
    path, files = tmp_path / "speaker", best[1]
    verifier.enroll(files[0]).save(path)
    leftover, others = tmp_path / ".speaker.0123456789ab.partial", tmp_path / ".speaker.notes"
    leftover.touch(), others.touch()
    with ThreadPoolExecutor(len(files)) as pool:
        with sole_writer(tmp_path / "another"):  # All of them read the old enrolment before any can write.
            added = [pool.submit(eigenvox, "enroll", "--add", verifier.directory, path, file) for file in files[1:]]
            assert not wait(added, timeout=3).done
        assert all(future.result().returncode == 0 for future in added)
    assert Enrolment.load(path).speech_seconds == pytest.approx(Enrolment.load(best[0]).speech_seconds)
    assert set(tmp_path.iterdir()) == {path, others}


def test_the_command_gives_its_version():
    assert eigenvox("--version").stdout == f"eigenvox {__version__}\n"


def test_adding_to_an_ivector_enrolment_equals_enrolling_at_once(reference):
    verifier, (files, *_) = Verifier(reference.exp / "model"), trial(reference, 0)
    added = verifier.enroll(files[2:], add_to=verifier.enroll(files[:2]))
    np.testing.assert_allclose(added.vector, verifier.enroll(files).vector, rtol=1e-5)


def test_a_folder_tree_is_enrolled_and_one_bad_speaker_stops_no_other(verifier, best, tmp_path):
    for speaker in ("Zoë B", "broken"):
        (tmp_path / "voices" / speaker / "monday").mkdir(parents=True)
    for file in best[1]:
        shutil.copy(file, tmp_path / "voices/Zoë B/monday")
    (tmp_path / "voices/broken/x.wav").write_text("no audio")
    done = eigenvox("enroll-all", verifier.directory, tmp_path / "voices", tmp_path / "out", check=False)
    assert done.returncode == 1 and "broken: " in done.stderr
    np.testing.assert_allclose(
        Enrolment.load(tmp_path / "out/Zoë%20B.enrolment").vector, Enrolment.load(best[0]).vector, atol=1e-5
    )


def test_a_recording_of_someone_else_is_named(default, verifier, best):
    files, stranger, _ = trial(default, default.scores().argmin())
    with pytest.warns(EigenvoxWarning, match=f"as the rest: {stranger}$"):
        verifier.enroll([*files, stranger])


def test_threads_share_one_verifier(default, verifier, best):
    enrolment, tests = Enrolment.load(best[0]), list(default.table("test/wav.scp").values())[:44]
    wanted, fresh = [verifier.verify(enrolment, test).score for test in tests], Verifier(verifier.directory)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(lambda test: fresh.verify(enrolment, test).score, tests)) == wanted
    finally:
        sys.setswitchinterval(interval)


def test_embed_and_init_speak_json(verifier, best, tmp_path):
    vectors = json.loads(eigenvox("embed", "--json", verifier.directory, best[2]).stdout)["embeddings"]
    np.testing.assert_allclose(vectors[best[2]], verifier.embed(best[2]), atol=1e-6)
    assert json.loads(eigenvox("init", "--json", tmp_path / "recipe").stdout) == {"recipe": str(tmp_path / "recipe")}
