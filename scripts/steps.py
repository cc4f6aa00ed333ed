"""The steps that make every file in assets/ and every figure in the manual. `scripts.rebuild` runs them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from benchmarks.shipped import shipped_lenets, shipped_methods, shipped_names

SECONDS, MINUTES, LONG, HOURS = "seconds", "minutes", "up to an hour", "hours"  # On two cores.


@dataclass(frozen=True)
class Step:
    command: str  # What follows `python -m`.
    takes: str
    data: Sequence[str] = ()  # The downloaded sets that it reads.
    writes: Mapping[str, Sequence[str]] = field(default_factory=dict)  # Its files in assets/, each with its models.
    needs: str = ""  # An option of `scripts.rebuild` that names folders, without which the step cannot run.


BOTH = ("mnist", "cifar10")
ALL = (*BOTH, "notmnist", "fashion-mnist")
SAMPLES = {f"samples/{name}-sample.npz": () for name in (*BOTH, "fashion-mnist", "letters", "characters")}
STUDIES = {f"studies/{name}/{file}": [name] for name in shipped_names() for file in ("study.json", "results.json.gz")}
PICTURES = {"explore.png": ["mnist-open-set"], "animation.webp": ["mnist-thesis", "mnist-open-set"]}
PEOPLE = {f"checks/people/{name}.json": [name] for name in shipped_names("cifar10")}


def _by_method(check: str) -> dict[str, Sequence[str]]:
    return {f"checks/{check}/{method}.json": () for method in shipped_methods()}


def _both(method: str) -> list[str]:
    return [f"{data}-{method}" for data in BOTH]


# A step may read what those above it write.
STEPS = {
    "samples": Step("scripts.build_samples", MINUTES, (), SAMPLES, needs="wheels"),
    "tracer": Step("scripts.train_tracer", LONG, BOTH, {"tracer.safetensors": ()}),
    "missed": Step("scripts.measure_missed", MINUTES, (*ALL, "omniglot", "cifar100")),  # It writes models/' cards.
    "references": Step("scripts.build_references", LONG, (*ALL, "omniglot", "cifar100"), STUDIES),
    "lessons": Step("scripts.build_lessons", MINUTES, ["mnist"], {"lessons.json": ()}),
    "scores": Step("scripts.measure_scores", MINUTES, ALL, {"scores.json": _both("point")}),
    "faithfulness": Step("scripts.measure_maps", MINUTES, BOTH, {"faithfulness.json": _both("variational")}),
    "people": Step("scripts.check_people", MINUTES, ["cifar10", "cifar10h"], PEOPLE),
    "more-data": Step("scripts.check_more_data", MINUTES, ["mnist"], _by_method("more-data")),
    "triage": Step("scripts.check_triage", MINUTES, ["mnist"], _by_method("triage")),
    "timings": Step("benchmarks.methods times", MINUTES, BOTH, {"timings.json": shipped_lenets()}),
    "screenshots": Step("scripts.screenshots", MINUTES, (), PICTURES),
    "manual": Step("scripts.write_reference", SECONDS),
    "tables": Step("scripts.write_tables", SECONDS),
    "findings": Step("scripts.compare_findings", SECONDS),
    "open-questions": Step("scripts.open_questions", LONG, ALL),
    "taught": Step("scripts.measure_taught", LONG, (*ALL, "omniglot", "cifar100")),
    "attention": Step("scripts.measure_attention", LONG, BOTH),
    "familiarity": Step("benchmarks.familiarity", LONG, ALL, needs="photos"),
    "propositions": Step("scripts.propositions", SECONDS, ["mnist"]),
    "uploads": Step("scripts.measure_uploads", MINUTES, ["cifar10"]),
    "handwriting": Step("scripts.measure_handwriting", MINUTES, needs="pictures"),
    "letters": Step("scripts.measure_letters", MINUTES, ["omniglot"], needs="pictures"),
    "closed-form": Step("benchmarks.methods closed-form", MINUTES, BOTH),
    "speed-mnist": Step("benchmarks.library mnist-variational", MINUTES),
    "speed-cifar10": Step("benchmarks.library cifar10-variational", MINUTES),
    "speed-epoch": Step("benchmarks.methods epoch", MINUTES, BOTH),
    "speed-features": Step("benchmarks.wide features", MINUTES),
    "speed-frozen": Step("benchmarks.frozen", MINUTES, needs="photos"),
    "speed-pages": Step("benchmarks.page", MINUTES),
    "speed-classroom": Step("benchmarks.classroom", MINUTES),
    "speed-study": Step("benchmarks.study", MINUTES, ALL),
    "speed-compare": Step("benchmarks.compare", MINUTES),
    "speed-cluster": Step("benchmarks.wide cluster", MINUTES, ALL),
    "speed-evaluate": Step("benchmarks.evaluate", MINUTES),
    "speed-audit": Step("benchmarks.wide audit", MINUTES, BOTH),
}
