from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F
from photo_folders import photo_batch

from burstcli.models.layers import box_mean
from burstcli.simulation import BroadRecipe, render
from burstcli.simulation.broad.action import draw_action, film
from burstcli.simulation.broad.processing import MILD_AMOUNT, compress, process, sharpen
from burstcli.simulation.broad.scene import make_scene
from burstcli.simulation.broad.sensor import draw_sensor, expose
from burstcli.simulation.colour import unrender
from burstcli.simulation.dice import Dice, wide
from burstcli.simulation.lens import through_lens
from burstcli.simulation.motion import look, sights


def simulate(recipe, count=16, seed=0, grain=12):
    return recipe.simulate(photo_batch(count, recipe.photo_px, grain), torch.Generator().manual_seed(seed))


def tensors(batch):
    return [*batch.burst[:4], batch.noise, batch.traits, *batch.targets.values(), batch.camera_to_srgb]


def plan_of(recipe, count, seed=0, **flags):
    plan = recipe.plan(Dice(torch.Generator().manual_seed(seed), count))
    return replace(plan, **{name: torch.full((count,), value) for name, value in flags.items()})


@pytest.mark.parametrize("bayer", [True, False])
@pytest.mark.parametrize(("frames", "oversampling", "count"), [(5, 4, 24), (1, 2, 24), (2, 4, 1)])
def test_shapes_follow_the_parameters_and_all_is_finite(bayer, frames, oversampling, count):
    batch = simulate(BroadRecipe(bayer, 8, frames, oversampling), count)
    assert batch.burst.samples.shape == (count, frames, 4 if bayer else 12, 8, 8)
    assert {s: t.shape for s, t in batch.targets.items()} == {
        s: (count, 3, 16 * s, 16 * s) for s in (1, 2, 4) if s <= oversampling
    }
    assert all(t.dtype == torch.float32 and t.isfinite().all() for t in tensors(batch))
    assert (batch.noise > 0).all() and batch.burst.valid[:, 0].all()


@pytest.mark.parametrize("bayer", [True, False])
def test_all_randomness_comes_from_the_generator_and_the_photos_are_kept(bayer):
    recipe = BroadRecipe(bayer, 8, 3)
    photos, state = photo_batch(16, recipe.photo_px), torch.get_rng_state()
    first, again, other = (recipe.simulate(photos, torch.Generator().manual_seed(seed)) for seed in (1, 1, 2))
    assert all(map(torch.equal, tensors(first), tensors(again)))
    assert not torch.equal(first.burst.samples, other.burst.samples)
    assert torch.equal(state, torch.get_rng_state()) and torch.equal(photos, photo_batch(16, recipe.photo_px))


def test_registered_frames_show_the_target_to_within_the_stated_noise():
    batch = simulate(BroadRecipe(side=16, frames=4), 32, grain=48)
    cells = F.pixel_unshuffle(batch.targets[1], 2)[:, None, [0, 5, 6, 11]]
    variance = cells.clamp(min=0) * wide(batch.noise[..., 0], 5) + wide(batch.noise[..., 1], 5)
    reference = ((batch.burst.samples[:, :1] - cells).square() / variance[:, :1]).mean((1, 2, 3, 4))
    assert 0.85 < reference.median() < 1.3
    misfit = ((batch.burst.smooth - cells).square() / variance)[:, 1:, :, 2:-2, 2:-2].mean((1, 2, 3, 4))
    assert misfit.median() < 0.8  # interpolation averages some noise away; wrong flow would add far more


def test_the_reference_frame_is_the_x1_target_also_with_a_mover():
    recipe = BroadRecipe(bayer=False, side=12, frames=3)
    plan = plan_of(recipe, 8, plain=False, lit=False)
    scene, _ = make_scene(photo_batch(8, recipe.photo_px), plan)
    action = replace(draw_action(plan), has_mover=torch.ones(8, dtype=torch.bool))
    frames, targets = film(scene, through_lens(scene, torch.full((8, 2), 0.3), 4), torch.full((8,), 0.3), action, plan)
    assert torch.allclose(frames[:, 0], targets[1], atol=1e-4)
    assert (box_mean(targets[4], 4, 4) - targets[1]).abs().mean() < 0.02 * targets[1].mean()


def test_the_matrix_develops_a_scene_back_to_its_photograph():
    recipe = BroadRecipe(side=8)
    photos = torch.tensor([180, 90, 40], dtype=torch.uint8).view(1, 3, 1, 1).repeat(8, 1, *[recipe.photo_px] * 2)
    scene, to_srgb = make_scene(photos, plan_of(recipe, 8, plain=True, lit=False))
    assert not torch.allclose(scene[..., 0, 0], unrender(photos)[..., 0, 0], atol=0.02)
    assert torch.allclose(render(scene, to_srgb)[..., 0, 0], photos[..., 0, 0] / 255, atol=2e-3)


def test_lamps_are_far_brighter_than_the_scene():
    recipe = BroadRecipe(side=8)
    scene, _ = make_scene(photo_batch(16, recipe.photo_px), plan_of(recipe, 16, plain=False, lit=True))
    assert scene.amax((1, 2, 3)).median() > 3


@pytest.mark.parametrize("bayer", [True, False])
def test_noise_has_the_sensors_variance(bayer):
    plan = plan_of(BroadRecipe(bayer, 16, 4), 12, plain=False, processed=not bayer)
    sensor = replace(draw_sensor(plan, 4e-3), white=torch.full((12,), 1e3), clipped=torch.zeros(12, dtype=torch.bool))
    clean = torch.full((12, 4, 4, 16, 16) if bayer else (12, 4, 3, 32, 32), 0.2)
    frames, burnt = expose(clean, sensor, torch.ones(12, dtype=torch.bool), plan)
    ratio = (frames.var((2, 3, 4)) / (0.2 * sensor.shot + sensor.read)).mean(1)
    assert ((ratio - 1).abs() < 0.12).all() and not burnt.any()


def test_grey_bursts_are_grey_and_dark_ones_noisy():
    batch = simulate(BroadRecipe(bayer=False, side=8, frames=3), 48)
    grey = batch.traits[:, 3] == 1
    planes = batch.burst.samples[grey].unflatten(2, (3, 4))
    assert grey.any() and torch.allclose(planes, planes[:, :, :1], atol=1e-4)
    assert simulate(BroadRecipe(side=8, frames=2, dark=True)).noise[:, 0, 0].min() > 1e-3


def test_sharpening_overshoots_at_an_edge():
    edge = torch.full((1, 1, 3, 8, 16), 0.3)
    edge[..., 8:] = 0.7
    row = sharpen(edge, torch.tensor([1.0]), torch.tensor([1.0]))[0, 0, 0, 4]
    assert row[7] < 0.22 and row[8] > 0.78 and row[0] == pytest.approx(0.3)


def test_enlarged_targets_keep_only_mild_sharpening():
    def edge(*shape):
        return (0.2 + 0.2 * (torch.arange(shape[-1]) >= shape[-1] // 2)).expand(64, *shape).clone()

    def overshoot(linear):
        row = linear[:, 0, 0] ** (1 / 2.2)
        return (row.amax(1) - row[:, -1]) / (row[:, -1] - row[:, 0])

    plan = plan_of(BroadRecipe(bayer=False, side=16, frames=1, oversampling=2), 64, processed=True)
    targets = {1: edge(3, 32, 32), 2: edge(3, 64, 64)}
    process(edge(1, 3, 32, 32), edge(1, 3, 32, 32), targets, torch.full((64, 1, 2), 1e-4), plan)
    same_size, enlarged = overshoot(targets[1]), overshoot(targets[2])
    assert torch.equal(same_size > 0.01, enlarged > 0.01)
    assert enlarged.max() < MILD_AMOUNT / 2 < same_size.max()


def test_compression_loses_more_at_a_coarser_step_and_video_repeats_its_errors():
    noise = torch.randn(1, 2, 3, 16, 16, generator=torch.Generator().manual_seed(0))
    frames = (photo_batch(1, 16)[:, None] + noise) / 255

    def coded(step, video=False):
        return compress(frames, torch.tensor([step]), torch.tensor([False]), torch.tensor([video]))

    assert (coded(0.01) - frames).abs().max() < 0.6 / 255 < (coded(9.0) - frames).abs().mean()
    assert coded(9.0, video=True).diff(dim=1).abs().mean() < 0.3 * coded(9.0).diff(dim=1).abs().mean()


def test_lens_and_sampling_together_blur_by_the_stated_sigma():
    plan = plan_of(BroadRecipe(side=8, frames=40), 1, plain=True)
    motion = draw_action(plan).motion
    point = torch.zeros(1, 1, 97, 97)
    point[..., 48, 48] = 1
    places = sights(motion, (16, 16), bayer=False)
    spot = look(through_lens(point, torch.tensor([[0.7, 0.4]]), 4), places, 4)[0, :, 0]
    sigmas = [float(((spot * place.square()).sum() / spot.sum()).sqrt()) for place in places[0, :, 0]]
    assert sigmas == pytest.approx([0.7, 0.4], abs=0.03)
