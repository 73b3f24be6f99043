"""The publication that level curves and synthesis by CPD come from."""

POINTS_PAPER = (
    "Hamrouni Trimech, Maalej and Essoukri Ben Amara (2021). Facial Expression Recognition Using "
    "3D Points Aware Deep Neural Network. doi:10.18280/ts.380209"
)
