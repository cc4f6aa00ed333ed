"""A study's batches on dask.distributed. The model and the images are sent, so workers need no file."""

import uuid
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from typing import Any

import torch

from ..data.shifts import SHIFTS
from ..measures import MEASURES
from ..model import Model, Movable
from ..runtime.devices import pick_device, why_unusable
from ..runtime.errors import DoubtscopeError, how_to_install
from ..scores import SCORES
from .batches import Batch
from .local_cluster import local_cluster
from .plan import Plan, Record
from .run import evaluate

CONNECT_SECONDS, WAIT_SECONDS = 10, 3600
AHEAD = 4  # Batches in flight for each worker. It bounds the memory.


class Cluster:
    def __init__(self, client: Any, model: Model, device: str) -> None:
        from distributed import WorkerPlugin

        self.client, self.name = client, f"doubtscope-{uuid.uuid4().hex}"
        if not isinstance(model, Movable):
            raise DoubtscopeError(f"{model.name} cannot be sent to other workers. Run the study without them.")
        portable: Any = model.on(torch.device("cpu"))
        # A program may have added entries of its own, which a worker's import of Doubtscope would not make.
        shifts, measures, scores = dict(SHIFTS), dict(MEASURES), dict(SCORES)

        class Holder(WorkerPlugin):
            """Keeps the model on each worker, including those that join later."""

            def setup(self, worker: Any) -> None:
                _register(shifts, measures, scores)
                self.model = portable.on(_worker_device(device, worker.name))

        client.register_plugin(Holder(), name=self.name)
        kinds = set(client.run(lambda: pick_device(device).type).values())
        if len(kinds) > 1:
            raise DoubtscopeError("Some workers have a GPU and some have none. Choose one kind with --device.")
        self.device: str = kinds.pop()

    @property
    def workers(self) -> int:
        return max(len(self.client.nthreads()), 1)

    def release(self) -> None:
        """Take the model off the workers, as shared ones would keep it for good."""
        with suppress(Exception):  # The scheduler itself may be what failed.
            self.client.unregister_worker_plugin(self.name)

    def __call__(self, plan: Plan, batches: Iterable[Batch]) -> Iterator[Record]:
        pending: deque[Any] = deque()
        brief = plan.without_names()
        for batch in batches:
            pending.append(self.client.submit(_evaluate, self.name, brief, batch, pure=False))
            while len(pending) >= AHEAD * self.workers:
                yield self._result(pending.popleft())
        while pending:
            yield self._result(pending.popleft())

    def _result(self, future: Any) -> Record:
        from distributed import CancelledError, KilledWorker

        try:
            return future.result()
        except (CancelledError, KilledWorker) as error:
            raise DoubtscopeError("The cluster lost a task for good. The same command resumes the study.") from error


def _evaluate(name: str, plan: Plan, batch: Batch) -> Record:
    from distributed import get_worker

    holder: Any = get_worker().plugins[name]
    return evaluate(holder.model, plan, batch)


def _register(shifts: dict[str, Any], measures: dict[str, Any], scores: dict[str, Any]) -> None:
    """Add them on a worker. It lies outside the plugin, which is pickled with copies of the globals that it names."""
    SHIFTS.update(shifts)
    MEASURES.update(measures)
    SCORES.update(scores)


def _worker_device(device: str, worker: object) -> torch.device:
    """A local cluster numbers its workers, and they take the GPUs in turn. A batch system shows each worker its own."""
    chosen = pick_device(device)
    if chosen.type == "cuda" and chosen.index is None and isinstance(worker, int):
        own = torch.device("cuda", worker % torch.cuda.device_count())
        return chosen if why_unusable(own) else own
    return chosen


@contextmanager
def connect(model: Model, device: str, scheduler: str | None, workers: int | None) -> Iterator[Cluster | None]:
    """Connect to the scheduler at an address, or start local workers on loopback. With neither, give None."""
    if not scheduler and workers is None:
        yield None
        return
    if scheduler and workers is not None:
        raise DoubtscopeError("Give --scheduler or --workers, not both.")
    if not find_spec("distributed"):
        raise DoubtscopeError(f"Many workers need Dask. {how_to_install('cluster')}")
    import dask
    from distributed import Client

    with ExitStack() as stack:
        stack.enter_context(dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}))
        if workers is not None:
            scheduler = stack.enter_context(local_cluster(workers))
        try:
            client = stack.enter_context(Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False))
            client.wait_for_workers(1, WAIT_SECONDS)
        except (OSError, ValueError) as error:
            raise DoubtscopeError(f"No Dask scheduler with a worker answers at {scheduler}.") from error
        cluster = Cluster(client, model, device)
        stack.callback(cluster.release)
        yield cluster
