import torch
from photo_folders import photo_batch

from burstcli.models.floor import stated_colours
from burstcli.simulation import BroadRecipe
from burstcli.simulation.drawn import draw_scene
from burstcli.training.losses import displayed_errors


def test_the_displayed_error_grows_with_the_error_and_weighs_shadows_up():
    recipe = BroadRecipe(side=8, frames=3, oversampling=2, everyday=True)
    photos = (
        torch.from_numpy(draw_scene(0))[: recipe.photo_px, : recipe.photo_px].permute(2, 0, 1).expand(4, -1, -1, -1)
    )
    batch = recipe.simulate(photos, torch.Generator().manual_seed(0))
    assert set(batch.targets) == {1, 2}

    def error(picture, truth, to_srgb):
        return displayed_errors({1: picture}, {1: truth}, to_srgb)[1]

    truth = batch.targets[1]
    none, small, large = (error(truth + offset, truth, batch.camera_to_srgb) for offset in (0, 0.01, 0.05))
    assert ((none < small) & (small < large)).all()

    halves = torch.tensor([0.01, 0.5]).repeat_interleave(8).expand(1, 3, 16, 16)
    in_shadow, in_light = (
        error(halves + 0.01 * half, halves, torch.eye(3)[None]) for half in (halves < 0.1, halves > 0.1)
    )
    assert in_shadow > 3 * in_light


def test_a_lamps_own_error_does_not_drown_the_rest():
    truth = torch.full((1, 3, 16, 16), 0.1)
    truth[..., 6:8, 6:8] = 300
    dimmed = torch.where(truth > 1, 270, truth)
    plain, tamed = (displayed_errors({1: dimmed}, {1: truth}, torch.eye(3)[None], lamps=on)[1] for on in (False, True))
    assert tamed < plain / 20


def test_the_complete_recipe_leaves_some_bayer_sensors_colours_unstated():
    def unstated(complete):
        recipe = BroadRecipe(side=8, frames=2, oversampling=2, everyday=True, complete=complete, loose_colours=True)
        batch = recipe.simulate(
            photo_batch(1, recipe.photo_px).expand(128, -1, -1, -1), torch.Generator().manual_seed(0)
        )
        return int((~stated_colours(batch.traits, 4)[2]).sum())

    assert unstated(False) < 5 < unstated(True) < 30
