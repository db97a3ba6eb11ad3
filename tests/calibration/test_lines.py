from dataclasses import replace

import numpy as np
import pytest
from bursts import analysed, scene, shoot

from burstcli.simulation.shoot import BLACK_DN, WHITE_DN, Shoot, shoot_burst

SIZE = (256, 320)


@pytest.mark.parametrize(("layout", "count", "shift_px"), [("RGGB", 1, 0), ("GBRG", 4, 4), ("grey", 4, 0)])
@pytest.mark.parametrize(("line", "value"), [(np.s_[:, 101], BLACK_DN), (np.s_[40:, 64], WHITE_DN), (np.s_[77], 0)])
def test_a_faulty_line_is_repaired_and_nothing_else_changes(layout, count, shift_px, line, value):
    clean = shoot(size=SIZE, frames=count, layout=layout, shift_px=shift_px, shot=2e-4, read=1e-6).as_frames()
    frames = [replace(frame, pixels=frame.pixels.copy()) for frame in clean]
    for frame in frames:
        frame.pixels[line] = value

    def errors(**options):
        ours, truth = (analysed(burst, reference=0, **options).frames[-1].planes for burst in (frames, clean))
        return np.abs(ours.astype(int) - truth)

    left = errors()
    assert left.sum() < 0.1 * errors(keep_hot_pixels=True).sum()
    assert np.count_nonzero(left) <= max(SIZE) + 2


@pytest.mark.parametrize("blur_px", [0.45, 0.6])
@pytest.mark.parametrize("light", [0.0, 0.9])
def test_an_upright_wire_survives_a_tripod(blur_px, light):
    sky = scene(size=(2 * SIZE[0], 2 * SIZE[1])) * 0.02 + 0.3
    sky[:, 200:202] = light
    how = Shoot(frames=4, shift_px=0, roll_deg=0, blur_px=blur_px, shot=2e-4, read=1e-6, oversampling=2)
    assert analysed(shoot_burst(sky, how).as_frames()).report.repaired_pixels == 0
