import json

import pytest
from bursts import shoot, write_burst
from PIL import Image

from burstcli import Camera

SIZE = (192, 256)
PICTURES = ["IMG_10_denoise.png", "IMG_1_denoise.png", "IMG_6_denoise.png"]


@pytest.fixture
def card(tmp_path):
    """Bursts of 5, 3 and 7 frames and a single shot, numbered straight through and without time stamps."""
    first = 1
    for seed, count in enumerate((5, 3, 1, 7)):
        write_burst(tmp_path / "card/100", shoot(seed, SIZE, frames=count).as_frames(), first)
        first += count
    return tmp_path / "card"


def batch(bipnet, card, *more):
    status, out, _ = bipnet("batch", "denoise", card, "-o", card / "merged", "--quality", "fast", "--json", *more)
    return status, [(len(burst["files"]), burst["status"]) for burst in json.loads(out)["bursts"]]


def pictures(card):
    return sorted(path.name for path in (card / "merged/100").iterdir())


def test_a_card_gives_a_picture_per_burst_and_a_second_run_skips_them(bipnet, card):
    assert batch(bipnet, card) == (0, [(5, "merged"), (3, "merged"), (1, "single shot"), (7, "merged")])
    assert pictures(card) == PICTURES
    (card / "merged/100" / PICTURES[2]).unlink()
    assert batch(bipnet, card) == (0, [(5, "done before"), (3, "merged"), (1, "single shot"), (7, "done before")])


def test_another_card_with_the_same_names_gets_pictures_of_its_own(bipnet, tmp_path):
    for seed, status in ((0, "merged"), (1, "merged"), (0, "done before"), (1, "done before")):
        exif = Image.Exif()
        exif[306] = f"2024:05:0{seed + 1} 12:00:00"
        camera = Camera("Test", "Bench", exif=exif.tobytes())
        write_burst(tmp_path / "100", shoot(seed, SIZE, frames=3).as_frames(), camera=camera)
        assert batch(bipnet, tmp_path) == (0, [(3, status)])
    assert pictures(tmp_path) == ["IMG_1_denoise-2.png", "IMG_1_denoise.png"]


def test_a_dry_run_shows_the_groups_and_writes_nothing(bipnet, card):
    status, out, _ = bipnet("batch", "sr", card, "-o", card / "merged", "--dry-run")
    assert status == 0
    assert "IMG_6.dng to IMG_8.dng (3 files)" in out
    assert "IMG_9.dng: single shot" in out
    assert not (card / "merged").exists()


def test_a_bad_burst_is_reported_and_the_rest_go_on(bipnet, card):
    (card / "100/IMG_3.dng").write_bytes(b"damaged")
    assert batch(bipnet, card) == (1, [(5, "failed"), (3, "merged"), (1, "single shot"), (7, "merged")])


def test_a_strangers_file_is_not_replaced(bipnet, card):
    (card / "merged/100").mkdir(parents=True)
    (card / "merged/100" / PICTURES[1]).write_text("mine")
    assert batch(bipnet, card)[0] == 1
    assert (card / "merged/100" / PICTURES[1]).read_text() == "mine"


@pytest.mark.parametrize("shards", [("1/2", "2/2"), ("0/3", "1/3", "2/3")])
def test_shards_share_the_work_without_overlap(bipnet, card, shards):
    done = [burst for shard in shards for burst in batch(bipnet, card, "--shard", shard)[1]]
    assert sorted(done) == [(1, "single shot"), (3, "merged"), (5, "merged"), (7, "merged")]
    assert pictures(card) == PICTURES


@pytest.mark.parametrize("shard", ["3/2", "1/0", "half"])
def test_an_impossible_shard_is_refused(bipnet, card, shard):
    status, _, err = bipnet("batch", "sr", card, "-o", card / "merged", "--shard", shard)
    assert (status, err.count("\n")) == (1, 1)


def test_info_finds_the_bursts_and_each_frames_motion(bipnet, card):
    bursts = json.loads(bipnet("info", card, "--json")[1])["bursts"]
    assert [len(found["files"]) for found in bursts] == [5, 3, 1, 7]
    true = shoot(0, SIZE, frames=5).motions @ (128, 96, 1)
    frames = bursts[0]["burst"]["frames"]
    for frame, place in zip(frames, true, strict=True):
        moved = [a - b for a, b in zip(frame["shift_px"], frames[0]["shift_px"], strict=True)]
        assert moved == pytest.approx(place - true[0], abs=0.4)


def test_info_advises_against_sr_on_a_tripod(bipnet, tmp_path):
    write_burst(tmp_path, shoot(size=SIZE, frames=4, shift_px=0, roll_deg=0).as_frames())
    out = bipnet("info", tmp_path)[1]
    assert "Camera: Test Bench" in out
    assert "sr gains little detail" in out
