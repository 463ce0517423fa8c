"""The jobs that train deep runs: toys in the lasting workers, and long runs after a check."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from typing import Any

from particleq.deep.settings import Run
from particleq.errors import UserError
from particleq.pipeline import insides
from particleq.pipeline.apart import call_apart
from particleq.pipeline.resources import MACHINE, Capacity, Request, steps_done


class DeepJobs:
    """A run goes by the path of its finished curve. `checks` are a job's inputs: one, or none."""

    def __init__(
        self, workflow: Any, request: Request, folder: str, in_worker: Callable[..., Any]
    ) -> None:
        self.workflow, self.request, self.folder = workflow, request, folder
        self.in_worker = in_worker
        self.experiments: dict[str, Callable[[], Mapping[str, Run]]] = {}
        self._steps_done: dict[str, tuple[int, int]] = {}
        workflow.register_resource("machine", MACHINE)
        insides.forget_preconditions()
        insides.share_overrides(workflow, "train_deep", "check_deep")
        insides.resubmit_slurm_jobs(self._has_advanced)

    def add(self, experiment: str, runs: Callable[[], Mapping[str, Run]]) -> None:
        """The runs of one experiment are checked together. They are planned when first needed."""
        self.experiments[experiment] = cache(runs)

    def _experiment_of(self, curve: str) -> str:
        for name, runs in self.experiments.items():
            if curve in runs():
                return name
        raise UserError(f"{curve} is no run of this configuration.")

    def fresh_check(self, experiment: str) -> str:
        """The file of a check that runs anew, since the last one may be of another machine."""
        file = f"{self.folder}/check-{experiment}.json"
        insides.force(self.workflow, file)
        return file

    def checks_for(self, curve: str) -> list[str]:
        experiment = self._experiment_of(curve)
        if Path(curve).exists():
            return []
        self._has_advanced(curve)  # notes where it starts
        if self.request.is_toy(self.experiments[experiment]()[curve]):
            return []
        return [insides.precondition(self.fresh_check(experiment))]

    def _has_advanced(self, curve: str) -> bool:
        """Whether the run has stored anything new since the last time of asking."""
        if not any(curve in runs() for runs in self.experiments.values()):
            return False
        try:
            now = steps_done(Path(curve).parent)
        except UserError:  # a damaged file, which the job itself reports
            return False
        before, self._steps_done[curve] = self._steps_done.get(curve, now), now
        return now != before

    def _capacity(self, checks: Sequence[str]) -> Capacity | None:
        """The room on a workstation, once it is known."""
        known = checks and Path(checks[0]).exists() and insides.on_workstation(self.workflow)
        return Capacity.read(checks[0]) if known else None

    def threads(self, checks: Sequence[str]) -> int:
        if capacity := self._capacity(checks):
            return capacity.threads(self.request, self.workflow.cores)
        return self.request.threads

    def share(self, checks: Sequence[str]) -> int:
        capacity = self._capacity(checks)
        return capacity.share if capacity else 0

    def whole_machine(self) -> int:
        """A check's share: it measures the free memory, so no long run may be under way."""
        return MACHINE * insides.on_workstation(self.workflow)

    def check(self, experiment: str, threads: int, file: str) -> None:
        runs = {Path(curve).parent: run for curve, run in self.experiments[experiment]().items()}
        request = self.request.model_copy(update={"threads": threads})
        self._apart("particleq.pipeline.check:store_check", runs, request, Path(file))

    def train(self, curve: str, checks: Sequence[str], threads: int) -> None:
        run, folder = self.experiments[self._experiment_of(curve)]()[curve], Path(curve).parent
        trainer, capacity = "particleq.deep.run:train", self._capacity(checks)
        options = {"threads": threads, "checkpoint_minutes": self.request.checkpoint_minutes}
        options["despite_edits"] = True  # the plan has chosen the folder
        if self.request.is_toy(run) and insides.on_workstation(self.workflow):
            self.in_worker(trainer, run, folder, device="cpu", **options)
            return
        seat = capacity.seat(Path(self.folder)) if capacity else nullcontext(self.request.device)
        with seat as device:
            self._apart(trainer, run, folder, device=device, progress=True, **options)

    def _apart(self, target: str, *arguments: Any, **keywords: Any) -> None:
        def stopping() -> bool:
            return insides.was_terminated(self.workflow)

        if not call_apart(target, *arguments, stopping=stopping, **keywords):
            raise UserError("The job stopped, for the reason given above.")
