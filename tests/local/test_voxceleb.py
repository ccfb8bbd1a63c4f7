import pytest

from local.prepared import pass_stage_0, prepare, record, record_m4a, refusal, rows, table
from support import needs

CLIPS = ["id10001/1zcIwhmdeo4", "id10270/x6uYqmx31kE", "id10270/-8jEAjG6Seg", "id10300/ize_eiCFEg0"]
LISTS = {
    "trials": f"1 {CLIPS[1]}/00001.wav {CLIPS[2]}/00001.wav\n0 {CLIPS[1]}/00001.wav {CLIPS[3]}/00001.wav\n",
    "vox1_meta.csv": "VoxCeleb1 ID\tVGGFace1 ID\tGender\tNationality\tSet\nid10001\tA\tm\tIreland\tdev\n"
    "id10270\tB\tf\tUSA\ttest\nid10300\tC\tm\tUSA\ttest\n",
    "vox2_meta.csv": "\ufeffVoxCeleb2 ID ,VGGFace2 ID ,Gender ,Set \r\nid00012 ,n000012 ,f ,dev \r\n",
}


@pytest.fixture
def command(tmp_path):
    for video in CLIPS:
        for clip in "00001.wav", "00002.wav":
            record(tmp_path / "vox1/wav" / video / clip)
    for name, text in LISTS.items():
        (tmp_path / name).write_bytes(text.encode())
    trees = ("--train", tmp_path / "vox1", "--eval", tmp_path / "vox1/wav")
    return "prepare_voxceleb", *trees, "--trials", tmp_path / "trials", tmp_path / "out"


@needs("ffmpeg")
def test_both_corpora_with_the_official_list(command, tmp_path):
    record_m4a(tmp_path / "vox 2/dev/aac/id00012/21Uxsk56VDQ/00001.m4a")
    meta = ("--meta", tmp_path / "vox1_meta.csv", "--meta", tmp_path / "vox2_meta.csv")
    prepare(*command, "--train", tmp_path / "vox 2/dev", *meta)
    pass_stage_0(out := tmp_path / "out")
    assert rows(out / "trials") == [
        ["id10270-x6uYqmx31kE-00001", "id10270--8jEAjG6Seg-00001", "target"],
        ["id10270-x6uYqmx31kE-00001", "id10300-ize_eiCFEg0-00001", "nontarget"],
    ]
    assert table(out / "train/utt2session") == {
        "id00012-21Uxsk56VDQ-00001": "id00012-21Uxsk56VDQ",
        "id10001-1zcIwhmdeo4-00001": "id10001-1zcIwhmdeo4",
        "id10001-1zcIwhmdeo4-00002": "id10001-1zcIwhmdeo4",
    }
    assert table(out / "train/spk2gender") == {"id00012": "f", "id10001": "m"}
    assert table(out / "enroll/spk2gender") == {"id10270-x6uYqmx31kE-00001": "f"}


def test_faults_are_named(command, tmp_path):
    assert "\n  id10001" in refusal(*command, "--meta", tmp_path / "vox2_meta.csv")
    record(tmp_path / "vox1/wav" / CLIPS[0] / "00001.flac")
    assert "more than once" in refusal(*command)
    (tmp_path / "vox1/wav" / CLIPS[3] / "00001.wav").unlink()
    assert "\n  id10300-ize_eiCFEg0-00001" in refusal(*command)
    assert not (tmp_path / "out").exists()
