"""Score alignment on real data: two flights' photos, and the Riseholme vineyard's poles."""

import numpy as np

from benchmarks.harness import BRIGHTON, DATA
from tests.support.alignment_scores import held_out_gaps_m, shifted_poles


def main() -> None:
    for flight in (BRIGHTON, DATA / "flights" / "seneca"):
        turned, before, after, miss = held_out_gaps_m(flight)
        print(
            f"{flight.name}: {before:.1f} m by the tags, {after:.2f} m aligned, and the rays miss "
            f"by {miss:.3f} m; turned: {turned}"
        )
    turns = np.outer((1, 2, 3, 4), np.exp(2j * np.pi * np.arange(24) / 24)).ravel()
    shares = shifted_poles(
        DATA / "orchards" / "riseholme", np.column_stack([turns.real, turns.imag])
    )
    print(
        f"Riseholme, worst of {len(turns)} shifts: {shares[:, 0].min():.1%} right, "
        f"{shares[:, 1].max():.1%} sure but wrong; the nearest pole is right for "
        f"{shares[:, 2].mean():.1%} on average"
    )


if __name__ == "__main__":
    main()
