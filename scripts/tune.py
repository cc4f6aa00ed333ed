"""Compare recipes on validation images only.

python -m scripts.tune cifar10 variational '{"beta": 0.1}' '{"beta": 0.03, "epochs": 100}'
"""

import json
import sys
import time

from core.recipes import recipe_for
from core.training import train


def main(data: str, method: str, *variants: str) -> None:
    for variant in variants:
        began = time.perf_counter()
        last = train(data, recipe_for(data, method, **{"validation": 5000} | json.loads(variant))).card["history"][-1]
        figures = ", ".join(f"{name} {value:.4g}" for name, value in last.items())
        print(f"{data}-{method} {variant}: {figures}, {time.perf_counter() - began:.0f} s", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
