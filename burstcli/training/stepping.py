"""One step of learning: plainly, or compiled and replayed as a CUDA graph."""

from collections.abc import Callable

import torch
from torch import Tensor

from burstcli.training.lesson import Lesson
from burstcli.training.optimisers import Descent

Objective = Callable[[Lesson], Tensor]

PLAIN_STEPS = 3  # before the capture, in which kernels are compiled and chosen, and the optimisers make their state


class Stepper:
    """A step's loss is read later, so that the device can work while the next lesson is prepared."""

    def __init__(self, objective: Objective, descent: Descent) -> None:
        self._objective, self._descent = objective, descent
        self._loss: Tensor | None = None

    def begin(self, lesson: Lesson, step: int) -> None:
        self._descent.set_rate(step)
        self._loss = self._learn(lesson)

    def outcome(self) -> float | None:
        """The loss of the step that was begun, once; NaN if its gradients were not finite, and no weight changed."""
        loss, self._loss = self._loss, None
        return None if loss is None else loss.item()

    def _learn(self, lesson: Lesson) -> Tensor:
        loss = self._objective(lesson)
        loss.backward()
        return torch.where(self._descent.descend(), loss.detach(), torch.nan)


class ReplayingStepper(Stepper):
    """Launches a step's many small kernels as one graph.

    It runs on a stream of its own, beside the simulator, and always reads the first lesson's tensors.
    """

    def __init__(self, objective: Objective, descent: Descent, device: torch.device) -> None:
        super().__init__(torch.compile(objective, dynamic=False, options={"force_layout_optimization": True}), descent)
        torch.cuda.set_device(device.index or 0)
        torch.backends.cudnn.benchmark = True
        self._stream, self._graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        self._steps = 0

    def begin(self, lesson: Lesson, step: int) -> None:
        if self._steps == 0:
            self._lesson = lesson
        else:
            for kept, new in zip(self._lesson.tensors, lesson.tensors, strict=True):
                kept.copy_(new)
        self._descent.set_rate(step)
        self._stream.wait_stream(torch.cuda.current_stream())
        if self._steps == PLAIN_STEPS:
            # Other threads go on cropping photographs on the device.
            with torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"):
                self._captured_loss = self._learn(self._lesson)
        with torch.cuda.stream(self._stream):
            if self._steps < PLAIN_STEPS:
                self._loss = self._learn(self._lesson)
            else:
                self._graph.replay()
                self._loss = self._captured_loss
        self._steps += 1

    def outcome(self) -> float | None:
        self._stream.synchronize()
        return super().outcome()
