"""Principal component analysis."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from fer3d import Shape, Training, Transform, UserError, Vector
from fer3d_plugins.samples import checked, gather, pick, rows_that_fit


class Pca(Transform):
    """A vector's coordinates along the training scans' principal directions."""

    name = "pca"
    takes = (Vector,)
    gives = Vector

    components: int = Field(50, ge=1)
    """How many directions to keep. Follow it with `standardize` to whiten them."""

    def plan(self, shape: Shape) -> Shape:
        for limit, what in ((shape.scans, "training scans"), (shape.size, "values in a vector")):
            if limit is not None and self.components > limit:
                raise UserError(
                    f"pca: {self.components} components need as many {what}, but there are "
                    f"{limit}. Use fewer components."
                )
        return Shape(shape.scans, size=self.components)

    def fit(self, training: Training[Vector], /) -> None:
        from sklearn.decomposition import PCA

        count, size = len(training.items), len(training.items[0].values)
        self.plan(Shape(count, size=size))
        chosen = pick(count, max(rows_that_fit(size), self.components), training.seed)
        sample = gather(training.items, chosen, lambda item: item.values)
        # Centred here, since one of the solvers would lose precision to a large mean.
        mean = sample.mean(0, dtype=float)
        sample -= mean
        pca = PCA(self.components, copy=False, random_state=training.seed).fit(sample)
        self.state.update(mean=mean, directions=np.ascontiguousarray(pca.components_))

    def transform(self, items: Sequence[Vector], /) -> list[Vector]:
        mean, directions = self.state["mean"], self.state["directions"].astype(float)
        return [Vector(directions @ (checked(item.values, len(mean)) - mean)) for item in items]
