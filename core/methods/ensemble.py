"""Networks trained from different initial weights.

Lakshminarayanan et al., "Simple and Scalable Predictive Uncertainty Estimation using Deep Ensembles".
They see the same batches, so that one pass trains them all.
"""

from ..training.loop import Fitting, Task
from . import point


def fit(task: Task) -> Fitting:
    return point.fit(task, task.recipe.members)
