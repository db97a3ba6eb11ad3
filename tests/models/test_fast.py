import pytest
import torch

from burstcli.merging.engine import BUNDLED
from burstcli.models.fast.fusion import Blocks, PseudoBurst, solve
from burstcli.models.roots import Roots
from burstcli.weights import load_weights

NOISE = torch.tensor([1e-3, 1e-5]).expand(1, 12, 2)


def noisy_blocks(level):
    generator = torch.Generator().manual_seed(0)
    cells = level + (1e-3 * level + 1e-5) ** 0.5 * torch.randn(1, 12, 32, 32, 4, generator=generator)
    phase = (torch.rand(1, 12, 2, 1, 1, generator=generator) - 0.5).repeat(1, 1, 1, 8, 8)
    return cells, phase, torch.ones(1, 12, 1, 8, 8)


def test_elimination_agrees_with_a_solver():
    generator = torch.Generator().manual_seed(0)
    right = torch.randn(2, 3, 4, 6, 9, generator=generator)
    matrix = right @ right.mT + 0.1 * torch.eye(6)
    solved = solve(matrix.permute(0, 3, 4, 1, 2), right.permute(0, 3, 4, 1, 2)).permute(0, 3, 4, 1, 2)
    assert torch.allclose(solved, torch.linalg.solve(matrix, right), atol=1e-4)


@pytest.mark.parametrize("noise", [(4e-3, 5e-5), (0, 1e-4), (1e-6, 1e-12)])
def test_roots_are_undone_exactly(noise):
    roots, light = Roots(torch.tensor([[noise]])), torch.linspace(-0.1, 4, 200).view(1, 1, 1, -1)
    assert torch.allclose(roots.decode(roots.encode(light)[0]), light, atol=1e-5)


def test_the_fit_of_one_frame_is_that_frame():
    cells, phase, valid = (part[:, :1] for part in noisy_blocks(0.2))
    fused = PseudoBurst(4)(Blocks.of(cells, phase, valid), NOISE[:, :1])
    assert torch.allclose(fused.mean, cells[:, 0].permute(0, 3, 1, 2), atol=1e-5)
    assert fused.terms.abs().max() < 1e-5


@pytest.mark.parametrize("ratio", [1e5, 1e7, 1e9])
def test_a_frame_that_outweighs_the_reference_by_far_keeps_its_level(ratio):
    _, phase, valid = (part[:, :2] for part in noisy_blocks(0.2))
    noise = torch.tensor([[[1e-3, 1e-3], [1e-3 / ratio, 1e-3 / ratio]]])
    fused = PseudoBurst(4)(Blocks.of(torch.full((1, 2, 32, 32, 4), 0.2), phase, valid), noise)
    assert torch.allclose(fused.mean, torch.tensor(0.2), rtol=1e-3)


def test_frames_that_agree_are_all_used_and_a_block_that_differs_is_left_out():
    cells, phase, valid = noisy_blocks(0.2)
    cells[:, 6:, 8:12, 8:12] += 0.1
    fused = load_weights(BUNDLED / "fast-bayer.safetensors").network.fuse(Blocks.of(cells, phase, valid), NOISE)
    assert fused.frames_used[..., 5:, 5:].mean() > 11
    assert fused.frames_used[0, 0, 2, 2] < 6.5
    assert fused.mean[..., 8:12, 8:12].mean().item() == pytest.approx(0.2, abs=0.005)
