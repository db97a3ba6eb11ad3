import numpy as np
import pytest
import torch
from photo_folders import photo, write_photos
from PIL import Image

from burstcli.errors import BipnetError
from burstcli.simulation import Corpus, crop, draw_scene, find_photos, photos, read_photo


def test_folders_are_searched_in_depth_without_hidden_or_other_files(tmp_path):
    for name in ("b/2.JPG", "a é [1].png", "._junk.jpg", ".thumbs/t.jpg", "notes.txt", "folder.jpg/3.tif"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert [path.name for path in find_photos(tmp_path)] == ["a é [1].png", "2.JPG", "3.tif"]
    (tmp_path / "empty").mkdir()
    with pytest.raises(BipnetError, match="no photographs"):
        find_photos(tmp_path / "empty")
    with pytest.raises(BipnetError, match="not a folder"):
        find_photos(tmp_path / "missing")


def test_every_kind_of_file_gives_upright_rgb(tmp_path):
    pixels = photo(32)[:20]
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(pixels)).save(tmp_path / "turned.png", exif=exif)
    Image.fromarray(pixels[..., 0]).save(tmp_path / "grey.png")
    Image.fromarray(pixels[..., 0].astype(np.uint16) * 257).save(tmp_path / "deep.png")
    Image.fromarray(pixels[..., 0].astype(np.float32) / 255).save(tmp_path / "float.tif")
    Image.fromarray(pixels).convert("CMYK").save(tmp_path / "cmyk.tif")
    Image.fromarray(np.dstack([pixels, np.zeros((20, 32), np.uint8)])).save(tmp_path / "clear.png")
    for name in ("turned.png", "cmyk.tif"):
        assert np.array_equal(read_photo(tmp_path / name), pixels)
    for name in ("grey.png", "deep.png", "float.tif"):
        assert np.array_equal(read_photo(tmp_path / name), pixels[..., [0, 0, 0]])
    assert (read_photo(tmp_path / "clear.png") == 255).all()


def test_large_photographs_shrink_and_small_ones_are_mirrored(tmp_path, monkeypatch):
    monkeypatch.setattr(photos, "SHORT_SIDE_PX", 32)
    for name in ("large.jpg", "large.png"):
        Image.fromarray(photo(200)).save(tmp_path / name)
        assert 32 <= len(read_photo(tmp_path / name)) < 64
    square = crop(photo(8)[:2], 6)
    assert square.shape == (3, 6, 6) and torch.equal(square[:, 1], square[:, 2])
    assert np.array_equal(square[:, 2:4].permute(1, 2, 0), photo(8)[:2, 1:7])


def test_damaged_files_are_all_named(tmp_path, capfd):
    write_photos(tmp_path)
    Image.fromarray(photo(200)).save(tmp_path / "cut.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "cut.jpg").read_bytes()[:2000])
    (tmp_path / "text.png").write_text("not a picture")
    with pytest.raises(BipnetError, match=r"cut\.jpg: damaged.*text\.png: damaged"):
        Corpus(find_photos(tmp_path)).check()
    assert capfd.readouterr().err == ""


def test_samples_do_not_depend_on_what_memory_holds(tmp_path, monkeypatch):
    paths, reads = find_photos(write_photos(tmp_path, 6, side=32)), []
    held = Corpus(paths).sample(20, 16, np.random.default_rng(0))
    monkeypatch.setattr(photos, "CACHE_BYTES", 2 * 32 * 32 * 3)
    monkeypatch.setattr(photos, "read_photo", lambda path: reads.append(path) or read_photo(path))
    corpus = Corpus(paths)
    assert torch.equal(corpus.sample(20, 16, np.random.default_rng(0)), held)
    reads.clear()
    corpus.check()
    assert len(reads) == 4


def test_drawn_scenes_are_seeded_and_follow_the_photographs():
    scenes = [draw_scene(seed, 96) for seed in range(12)]
    assert np.array_equal(scenes[0], draw_scene(0, 96)) and len({scene.tobytes() for scene in scenes}) == 12
    assert all(scene.shape == (96, 96, 3) and scene.std() > 2 for scene in scenes)
    assert np.array_equal(Corpus([], drawn=2)[1], draw_scene(1))


@pytest.mark.parametrize("side", [16, 48], ids=["within", "mirrored"])
def test_photographs_kept_on_a_device_give_the_same_crops(tmp_path, side):
    paths = find_photos(write_photos(tmp_path, 3, side=32))
    plain, kept = (
        Corpus(paths, 1, device).sample(12, side, np.random.default_rng(0)) for device in (None, torch.device("cpu"))
    )
    assert torch.equal(plain, kept)
