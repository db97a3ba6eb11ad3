import cv2
import numpy as np
import pytest
from bursts import analysed, linear, psnr, scene, shoot

from burstcli import Options
from burstcli.burst import pack
from burstcli.calibration.noise import noise_by_frame
from burstcli.merging.subjects import subject_checks
from burstcli.pipeline import plan_merge
from burstcli.progress import silent
from burstcli.registration.sampling import gather
from burstcli.simulation.shoot import Shoot, shoot_burst

NOISY = {"shot": 4e-3, "read": 5e-5}
STILL = Shoot(shift_px=0, roll_deg=0, **NOISY)
WALL, PASSER = np.s_[40:150, 60:200], np.s_[70:120, 100:160]


def before_a_wall(tint, how=STILL, arrives=3):
    """A still burst, in whose later frames something of nearly the wall's colour stands before it."""
    empty = scene(size=(192, 256))
    empty[WALL] = 0.15
    busy = empty.copy()
    busy[PASSER] *= tint
    first, later = (shoot_burst(view, how).as_frames() for view in (empty, busy))
    return first[:arrives] + later[arrives:]


def counted(frames, **options):
    """The share of the other frames' samples that the checks keep."""
    found = analysed(frames, reference=0, **options)
    noises = noise_by_frame(found.noise, found.frames)
    samples = gather(found.frames, found.flow, found.frames[0].whole, smooth=True)
    before = samples.valid[1:].sum()
    for check in subject_checks(found.frames, found.flow, noises, 1):
        check(samples)
    return samples.valid[1:].sum() / before


def test_a_faint_passer_by_leaves_the_wall_its_colour():
    picture = linear(before_a_wall(np.float32([1.3, 1.15, 0.8])))
    assert picture[78:112, 108:152].mean((0, 1)) == pytest.approx([0.15] * 3, rel=0.015)


def test_doubting_a_frame_never_gives_it_more_say():
    frames = [pack(frame) for frame in before_a_wall(np.float32([1.8, 1.5, 0.6]))]
    merger = plan_merge(frames, "denoise", Options(reference=0), silent).merger
    whole = merger.frames[0].whole

    def frames_used(share):
        samples = gather(merger.frames, merger.flow, whole, smooth=True)
        samples.valid[3:] *= share
        return merger.restoring(samples, whole, merger.views[0]).frames_used[0, 42:53, 57:73].mean()

    assert np.diff([frames_used(share) for share in (1, 0.3, 0.05)]).max() < 0.01


def test_rippling_water_comes_out_about_as_one_frame_shows_it():
    view, water, rng = scene(size=(256, 320)), np.s_[150:], np.random.default_rng(0)
    frames = []
    for index in range(8):
        ripples = cv2.GaussianBlur(rng.standard_normal((256, 320, 2), np.float32), (0, 0), 3)
        seen = view.copy()
        seen[water] = cv2.remap(
            view,
            30 * (index > 0) * ripples,
            None,
            cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP,
            borderMode=cv2.BORDER_REFLECT,
        )[water]
        frames.append(shoot_burst(seen, Shoot(frames=1, seed=index, **NOISY)))
    merged, alone = (linear([burst.as_frames()[0] for burst in part]) for part in (frames, frames[:1]))
    assert psnr(merged[water], frames[0].truth[water]) > psnr(alone[water], frames[0].truth[water]) - 0.3


@pytest.mark.parametrize("layout", ["GRBG", "rgb", "grey"])
@pytest.mark.parametrize("how", [NOISY, {"shot": 1e-4, "read": 1e-6}, {"shot": 4e-2, "read": 6e-3}])
def test_a_still_scene_keeps_its_frames(layout, how):
    assert counted(shoot(layout=layout, frames=4, **how).as_frames()) > 0.995


def test_bars_that_alias_keep_their_frames():
    chart = scene(size=(256, 256))
    chart[100:212, 28:228] = 0.3 + 0.25 * np.sin(np.arange(112) * 2 * np.pi / 7)[:, None, None]
    burst = shoot_burst(chart, Shoot(layout="grey", shot=1e-4, read=1e-6, blur_px=0.3, oversampling=2))
    assert counted(burst.as_frames()) > 0.995


@pytest.mark.parametrize("smear", [(5, 1), (1, 5), (3, 3)])
def test_a_subject_smeared_in_other_frames_comes_out_no_worse_than_from_the_reference(smear):
    sharp, subject = scene(size=(256, 320)), np.s_[80:176, 112:208]
    smeared = sharp.copy()
    smeared[subject] = cv2.blur(sharp, smear)[subject]
    first, later = (shoot_burst(view, Shoot(shot=2e-4, read=1e-6)) for view in (sharp, smeared))
    merged, alone = (linear(first.as_frames()[:3] + later.as_frames()[3:]), linear(first.as_frames()[:1]))
    assert psnr(merged[subject], first.truth[subject]) > psnr(alone[subject], first.truth[subject])


def test_frames_that_are_softer_everywhere_are_left_to_steadying():
    assert counted(shoot(size=(192, 256), frames=4, smears=((0, 0), *[(3, 0)] * 3), **NOISY).as_frames()) > 0.9


def test_frames_that_differ_everywhere_are_kept():
    frames = shoot(frames=4, **NOISY).as_frames()
    for frame in frames[1:]:
        frame.pixels[:] += 300
    assert counted(frames, screen_frames=False) > 0.95


def test_a_passer_by_in_a_brackets_long_exposures_leaves_no_ghost():
    how = Shoot(3, 0, 0, shot=2e-4, read=1e-6, light=1 / 16, stops=(0, 2, 4))
    picture = 16 * linear(before_a_wall(np.float32([1.3, 1.15, 0.8]), how, arrives=1))
    assert picture[78:112, 108:152].mean((0, 1)) == pytest.approx([0.15] * 3, rel=0.025)
