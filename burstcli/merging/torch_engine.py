"""Runs a network of any architecture through PyTorch, on any device."""

from pathlib import Path

import numpy as np
import psutil
import torch
from torch import Tensor

from burstcli.devices import choose_device, has_bf16, is_out_of_memory
from burstcli.merging.engine import Tile
from burstcli.models.planes import BAYER_SITES, demosaic
from burstcli.models.registered import Registered, Restored, Restorer
from burstcli.parallel import core_count
from burstcli.registration.sampling import Samples
from burstcli.weights import load_weights

MOST_FEEDERS = 8  # threads that gather tiles for an accelerator


class TorchEngine:
    def __init__(self, weights: Path, device: str) -> None:
        model = load_weights(weights)
        self.description = model.description
        self._device = choose_device(device)
        self.device = str(self._device)
        self.workers = {"cpu": core_count(), "cuda": min(core_count(), MOST_FEEDERS)}.get(self._device.type, 1)
        self._bf16 = has_bf16(self._device) and self.description.bears_bf16
        self._threads = torch.get_num_threads()
        self._network = model.network.to(self._device)
        if self._bf16:
            self._network.to(memory_format=torch.channels_last)

    def free_bytes(self) -> int:
        free = psutil.virtual_memory().available
        return min(free, torch.cuda.mem_get_info(self._device)[0]) if self._device.type == "cuda" else free

    def expect(self, frames: int, height: int, width: int, scale: int) -> None:
        """PyTorch takes any shape as it comes."""

    def __call__(
        self, samples: Samples, noise: np.ndarray, traits: np.ndarray, scatter: np.ndarray | None, scale: int
    ) -> Tile:
        torch.set_num_threads(1)  # for this thread: a tile per core scales better than cores per tile
        try:
            with torch.inference_mode(), torch.autocast(self._device.type, torch.bfloat16, enabled=self._bf16):
                arrays = (*samples, noise, traits) if scatter is None else (*samples, scatter, noise, traits)
                *parts, noises, camera = (torch.from_numpy(x)[None].to(self._device) for x in arrays)
                if isinstance(self._network, Restorer):
                    restored = self._network.restore(Registered(*parts), noises, camera, (scale,))
                else:
                    restored = self._run_paper(parts[0], noises)
                return Tile(*(x[0].float().cpu().numpy() for x in (restored.pictures[0], *restored[1:])))
        except RuntimeError as error:
            if is_out_of_memory(error):
                raise MemoryError(str(error)) from error
            raise
        finally:
            torch.set_num_threads(self._threads)

    def _run_paper(self, frames: Tensor, noise: Tensor) -> Restored:
        """Gives the paper's network the kind and number of frames that it was built for, repeating a short burst."""
        count, wanted = frames.shape[1], self.description.frames or 1
        mean, used = frames.mean(1), torch.full_like(frames[:, 0, :1], count)
        order = torch.arange(wanted, device=frames.device) % count
        frames, noise = frames[:, order], noise[:, order]
        if self.description.input == "bayer":
            return Restored([self._network(frames if frames.shape[2] == 4 else frames[:, :, BAYER_SITES])], mean, used)
        rgb = demosaic(frames[0])[None]
        if self.description.input == "rgb":
            return Restored([self._network(rgb, noise)], mean, used)
        return Restored([torch.cat([self._network(channel, noise) for channel in rgb.split(1, 2)], 1)], mean, used)
