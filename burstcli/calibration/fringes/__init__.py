"""Takes out lateral chromatic aberration: a lens draws red and blue a little larger or smaller than green.

It is done to the mosaics, since the networks restore each colour by the others, and lose detail where they disagree.
"""

from burstcli.calibration.fringes.measuring import Fringes, measure_fringes
from burstcli.calibration.fringes.removing import remove_fringes

__all__ = ["Fringes", "measure_fringes", "remove_fringes"]
