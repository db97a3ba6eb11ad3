from datetime import datetime, timedelta

import cv2
import numpy as np
import pytest
from dng_files import counts, drawn_scene, rationals, text, write_dng

from burstcli import grouping
from burstcli.errors import BipnetError
from burstcli.grouping import find_bursts, group_bursts

HEIGHT, WIDTH, MARGIN = 160, 224, 48


class Card:
    def __init__(self, folder):
        self.folder, self.paths, self.rng = folder, [], np.random.default_rng(0)
        folder.mkdir(parents=True, exist_ok=True)

    def shoot(self, scene, *, shift=None, roll=0.0, zoom=1.0, light=1.0, shot=1e-3, at=None, mover=None, tags=None):
        world = drawn_scene(scene, HEIGHT + 2 * MARGIN, WIDTH + 2 * MARGIN)
        motion = cv2.getRotationMatrix2D((WIDTH / 2 + MARGIN, HEIGHT / 2 + MARGIN), roll, zoom)
        motion[:, 2] += (self.rng.uniform(-6, 6, 2) if shift is None else np.array(shift)) - MARGIN
        view = cv2.warpAffine(world, motion, (WIDTH, HEIGHT))
        if mover is not None:
            view[30:130, mover : mover + 80] = drawn_scene(99)[:100, :80]
        noisy = self.rng.poisson(view * light / shot) * shot + self.rng.normal(0, 1e-3, view.shape)
        tags = dict(tags or {})
        if at is not None:
            tags[36867] = text(f"{datetime(2024, 5, 1) + timedelta(seconds=at):%Y:%m:%d %H:%M:%S}")
        self.paths.append(write_dng(self.folder / f"IMG_{len(self.paths)}.dng", counts(noisy), tags=tags))

    def burst(self, scene, count, **options):
        for _ in range(count):
            self.shoot(scene, **options)

    def sizes(self):
        groups = group_bursts(self.paths)
        assert sorted(path for group in groups for path in group) == sorted(self.paths)
        return [len(group) for group in groups]


@pytest.fixture
def card(tmp_path):
    return Card(tmp_path)


def test_scenes_are_split_without_time_stamps(card):
    for scene, count in enumerate((5, 3, 1, 7)):
        card.burst(scene, count)
    assert card.sizes() == [5, 3, 1, 7]


def test_single_shots_stay_single(card):
    for scene in range(12):
        card.shoot(scene)
    assert card.sizes() == [1] * 12


def test_a_bracket_stays_together(card):
    for stops in (0, 4, 2, 0, 4, 2):
        card.shoot(1, light=2.0**stops, tags={33434: rationals(2.0**stops / 200, "2I")})
    assert card.sizes() == [6]


def test_noisy_night_bursts_are_told_apart(card):
    card.burst(1, 4, light=1 / 32, shot=1.5e-3)
    card.burst(2, 4, light=1 / 32, shot=1.5e-3)
    assert card.sizes() == [4, 4]


def test_heavy_shake_stays_together(card):
    for x, y, roll in ((1, 1, 2), (-1, -1, -2), (0, 0, 0), (1, -1, 2), (-1, 1, -2)):
        card.shoot(1, shift=(38 * x, 38 * y), roll=roll)
    assert card.sizes() == [5]


@pytest.mark.parametrize(("apart_s", "sizes"), [(1, [4]), (20, [1] * 4)])
def test_views_from_a_walk_stay_together_only_in_quick_succession(card, apart_s, sizes):
    for step in range(4):
        card.shoot(1, zoom=1.18**step, at=step * apart_s)
    assert card.sizes() == sizes


def test_a_moving_subject_stays_together(card):
    for left in (0, 45, 90, 135):
        card.shoot(1, mover=left)
    assert card.sizes() == [4]


@pytest.mark.parametrize("odd", [{"scene": 1, "light": 0}, {"scene": 2}])
@pytest.mark.parametrize("before", [1, 3])
def test_a_black_or_stray_frame_stays_inside_its_burst(card, odd, before):
    card.burst(1, before)
    card.shoot(**odd)
    card.burst(1, 2)
    assert card.sizes() == [before + 3]


def test_black_frames_at_the_ends_go_with_the_burst(card):
    card.shoot(1, light=0)
    card.burst(1, 3)
    card.shoot(1, light=0)
    card.burst(2, 2)
    assert card.sizes() == [5, 2]


def test_a_black_burst_is_one_group(card):
    card.burst(1, 3)
    card.burst(1, 4, light=0)
    assert card.sizes() == [3, 4]


def test_a_burst_between_two_of_one_scene_is_not_swallowed(card):
    for scene, count in ((1, 3), (2, 2), (1, 3)):
        card.burst(scene, count)
    assert card.sizes() == [3, 2, 3]


def test_another_camera_is_another_group(card):
    card.burst(1, 2)
    card.shoot(1, tags={272: text("Other")})
    card.burst(1, 2)
    assert card.sizes() == [4, 1]


def test_a_slow_tripod_series_stays_together(card):
    for at in (0, 100, 190, 330):
        card.shoot(1, shift=(0, 0), at=at)
    assert card.sizes() == [4]


def test_handheld_shots_minutes_apart_are_single(card):
    for at in (0, 100, 200):
        card.shoot(1, shift=(at / 10, 0), at=at)
    assert card.sizes() == [1, 1, 1]


def test_a_pause_parts_two_bursts_of_one_scene(card):
    for at in (0, 0, 1, 20, 20, 21, 24):
        card.shoot(1, at=at)
    assert card.sizes() == [3, 4]


def test_unreadable_files_stop_nothing(card):
    card.burst(1, 5)
    card.burst(2, 3)
    card.paths[2].write_bytes(b"junk")
    card.paths[7].write_bytes(b"")
    assert card.sizes() == [5, 2, 1]


def test_each_file_meets_a_bounded_number_of_others(card, monkeypatch):
    card.burst(1, 30)
    calls, steps, real = [], [], grouping.compare
    monkeypatch.setattr(grouping, "compare", lambda *pair: calls.append(1) or real(*pair))
    group_bursts(card.paths, lambda stage, done, total: steps.append((done, total)))
    assert len(calls) == 29
    assert steps[-1] == (30, 30)


def test_a_tree_is_walked_once(tmp_path):
    for name in ("day 10", "day 9/roll", ".Trashes"):
        Card(tmp_path / name).burst(1, 2)
    (tmp_path / "day 9/loop").symlink_to(tmp_path)
    (tmp_path / "alias").symlink_to(tmp_path / "day 10")
    steps = []
    groups = find_bursts(tmp_path, lambda stage, done, total: steps.append((done, total)))
    assert [(group[0].parent.name, len(group)) for group in groups] == [("roll", 2), ("day 10", 2)]
    assert steps == [(1, 4), (2, 4), (3, 4), (4, 4)]


def test_a_missing_root_is_refused(tmp_path):
    with pytest.raises(BipnetError, match="not a folder"):
        find_bursts(tmp_path / "nowhere")


@pytest.mark.parametrize("light", [0.01, 0.02, 0.04, 0.08])
def test_a_dark_burst_with_one_lit_window_stays_together(tmp_path, light):
    view = np.full((HEIGHT, WIDTH), 0.002)
    view[40:70, 60:100] = light
    noisy = np.random.default_rng(0).normal(view, np.sqrt(1.5e-3 * view + 8e-6), (5, HEIGHT, WIDTH))
    paths = [write_dng(tmp_path / f"IMG_{index}.dng", counts(frame)) for index, frame in enumerate(noisy)]
    assert group_bursts(paths) == [paths]


def test_a_brackets_mostly_clipped_last_frame_stays_in_it(tmp_path):
    view = 0.3 + drawn_scene(1, HEIGHT, WIDTH)
    view[:, :30] /= 16
    paths = [write_dng(tmp_path / f"IMG_{stops}.dng", counts((view * 2**stops / 2).clip(0, 1))) for stops in (0, 2, 4)]
    assert group_bursts(paths) == [paths]


@pytest.mark.parametrize(("exposure_s", "interval_s", "sizes"), [(20, 22, [4]), (20, 45, [1] * 4), (1, 2, [1] * 4)])
def test_long_exposures_in_a_row_are_one_burst_whatever_they_show(card, exposure_s, interval_s, sizes):
    for index in range(4):
        card.shoot(index, at=index * interval_s, tags={33434: rationals(exposure_s)})
    assert card.sizes() == sizes


def test_names_that_scatter_bursts_give_way_to_the_clock(card):
    for _ in range(3):
        for scene in range(7):
            card.shoot(scene, at=100 * scene)
    assert card.sizes() == [3] * 7


def test_times_that_jump_about_leave_the_names_order(card):
    for scene, times in enumerate([(0, 2, 1), (1, 0, 2), (2, 1, 0)]):  # as a parallel export stamps them
        for at in times:
            card.shoot(scene, at=at)
    assert card.sizes() == [3] * 3
