"""How gradients become new weights: Adam for the paper's network, Muon and Adam for the others."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from burstcli.devices import has_bf16
from burstcli.training.settings import Settings

MUON_MOMENTUM, MUON_DECAY = 0.95, 0.04
ADAM_SHARES = {"adam": 0.12, "depthwise": 1.5}  # of Muon's rate; a depthwise filter's nine weights are large
COMPLETE_ADAM_SHARES = ADAM_SHARES | {"adam": 0.3}  # the gates' biases learn heavy noise sooner
# They start near zero, where Muon's fixed step would swamp them.
PICTURE_LAYERS = ("head", "detail", "polish.head", "polish.detail", "enlarge.detail")


def orthogonalised(matrices: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which bring every singular value of (N, rows, columns) near 1."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if tall else matrices
    x = (x / (x.norm(dim=(1, 2), keepdim=True) + 1e-9)).to(torch.bfloat16 if has_bf16(x.device) else torch.float32)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return (x.mT if tall else x).float()


class Muon(torch.optim.Optimizer):
    """Orthogonalised momentum (Jordan et al., 2024). PyTorch's own takes no convolutions, and always uses bfloat16."""

    def __init__(self, weights: Iterable[Tensor]) -> None:
        super().__init__([{"params": list(weights)}], {"lr": 0.0})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        alike: dict[torch.Size, list[tuple[Tensor, Tensor]]] = {}  # one shape goes through the steps together
        for weight in group["params"]:
            if weight.grad is None:
                continue
            gradient, state = weight.grad.flatten(1), self.state[weight]
            if not state:
                state["momentum"] = torch.zeros_like(gradient)
            momentum = state["momentum"].lerp_(gradient, 1 - MUON_MOMENTUM)
            alike.setdefault(gradient.shape, []).append((weight, gradient.lerp(momentum, MUON_MOMENTUM)))
        kept = 1 - group["lr"] * MUON_DECAY
        for (rows, columns), pairs in alike.items():
            updates = orthogonalised(torch.stack([direction for _, direction in pairs]))
            updates = updates * (group["lr"] * max(1, rows / columns) ** 0.5)
            for (weight, _), update in zip(pairs, updates, strict=True):
                weight.mul_(kept).sub_(update.reshape(weight.shape))


class Descent:
    """The optimisers of a recipe, with its schedule and its clipping."""

    def __init__(self, network: nn.Module, paper: bool, settings: Settings) -> None:
        self._network, self._paper, self._settings = network, paper, settings
        self._rate = next(network.parameters()).new_zeros(())
        fused = self._rate.is_cuda or None
        self._optimisers: dict[str, tuple[torch.optim.Optimizer, float]]
        if paper:
            self._optimisers = {"adam": (torch.optim.Adam(network.parameters(), fused=fused), 1.0)}
            return
        groups: dict[str, list[Tensor]] = {"muon": [], "adam": [], "depthwise": []}
        for name, weight in network.named_parameters():
            is_wide = weight.dim() == 4 and len(weight) >= 16 and not name.startswith(PICTURE_LAYERS)
            is_depthwise = weight.shape[1:] == (1, 3, 3)
            groups["depthwise" if is_depthwise else "muon" if is_wide else "adam"].append(weight)
        self._optimisers = {"muon": (Muon(groups["muon"]), 1.0)}
        for name, share in (COMPLETE_ADAM_SHARES if settings.recipe == "complete" else ADAM_SHARES).items():
            if groups[name]:
                self._optimisers[name] = torch.optim.Adam(groups[name], betas=(0.9, 0.99), fused=fused), share

    def rate(self, step: int) -> float:
        """The paper's cosine down to a hundredth; or a short rise, a plateau and a straight fall."""
        steps, peak = self._settings.steps, self._settings.rate
        if self._paper:
            return peak * (0.01 + 0.99 * (1 + math.cos(math.pi * step / steps)) / 2)
        return peak * min(1, (step + 1) / min(200, steps / 10), (1 - step / steps) / 0.75)

    def set_rate(self, step: int) -> None:
        self._rate.fill_(self.rate(step))

    def descend(self) -> Tensor:
        """Uses up the gradients, and says whether they were finite; if not, no weight changes.

        On CUDA it never waits for the device, so that it can be part of a graph.
        """
        norm = nn.utils.clip_grad_norm_(self._network.parameters(), 0.01 if self._paper else 1.0)
        for weight in self._network.parameters():
            if weight.grad is not None:
                weight.grad.nan_to_num_(0, 0, 0)
        finite = norm.isfinite()
        rate = self._rate * finite
        for optimiser, share in self._optimisers.values():
            (group,) = optimiser.param_groups
            group["lr"] = share * (rate if rate.is_cuda else rate.item())
            group["capturable"] = rate.is_cuda and torch.cuda.is_current_stream_capturing()
            optimiser.step()
            optimiser.zero_grad()
        return finite

    def tensors(self) -> dict[str, Tensor]:
        return {
            f"{name}.{index}.{key}": tensor
            for name, (optimiser, _) in self._optimisers.items()
            for index, state in optimiser.state_dict()["state"].items()
            for key, tensor in state.items()
        }

    def restore(self, tensors: dict[str, Tensor]) -> None:
        states: dict[str, dict[int, dict[str, Tensor]]] = {name: {} for name in self._optimisers}
        for path, tensor in tensors.items():
            name, index, key = path.split(".")
            states[name].setdefault(int(index), {})[key] = tensor
        for name, (optimiser, _) in self._optimisers.items():
            optimiser.load_state_dict({**optimiser.state_dict(), "state": states[name]})
