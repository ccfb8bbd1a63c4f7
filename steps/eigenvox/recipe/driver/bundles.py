"""On a grid every launch waits in a queue, so small steps travel together, and each runs whole within one job."""

import time
from collections.abc import Sequence
from pathlib import Path

from eigenvox.recipe.step.launcher import SHORTEST_GRID_JOB
from eigenvox.recipe.step.stamps import STAMP, Stamp
from eigenvox.recipe.step.task import Task
from eigenvox.recipe.step.workspace import JobFailed, Workspace, listed
from eigenvox.settings import JobSettings
from eigenvox.sizes import Cost
from eigenvox.store.files import digest, write_json

# Only the step can size the checks, the phone loop is installed from the submitting host, and the others launch no job.
# A network is downloaded on that host too.
NEVER_BUNDLED = ("checked", "phones", "imported", "network", "published", "model")

Due = list[tuple[Task, Cost]]


def bundled(due: Due, directory: Path, jobs: JobSettings) -> Due:
    """Replace the small tasks by a few that each launch one job. Their logs go under `directory`."""
    large: Due = []
    bundles: list[Due] = []
    for task, cost in due:
        is_plain = task.step and task.jobs.cmd == jobs.cmd and not task.jobs.nj  # Its line may name its own launcher.
        if not is_plain or (task.planned or {}).get("kind") in NEVER_BUNDLED or _seconds(cost) >= SHORTEST_GRID_JOB:
            large.append((task, cost))
        elif bundles and _cost(bundles[-1]).seconds < SHORTEST_GRID_JOB:
            bundles[-1].append((task, cost))
        else:
            bundles.append([(task, cost)])
    return [
        *large,
        *((_carrier([task for task, _ in due], _cost(due), directory, jobs), _cost(due)) for due in bundles),
    ]


def _seconds(cost: Cost) -> float:
    return cost.seconds * cost.rounds


def _cost(bundle: Due) -> Cost:
    return Cost(sum(_seconds(cost) for _, cost in bundle), max(cost.memory for _, cost in bundle))


def _carrier(tasks: Sequence[Task], cost: Cost, directory: Path, jobs: JobSettings) -> Task:
    def build(work: Workspace) -> None:
        entries = [
            {"command": task.command, "planned": task.planned, "redo_other_code": task.redo_other_code}
            for task in tasks
        ]
        write_json(work.scratch / "steps.json", entries)
        (work / "done").unlink(missing_ok=True)  # An earlier job may have ended after its run was stopped.
        work.run(["jobs/run_steps.py", work.scratch / "steps.json", work / "done"], work / "done", cost)
        deadline = time.monotonic() + jobs.output_wait  # On NFS, other directories may show their files later.
        while late := [task.directory for task in tasks if not _has_arrived(task)]:
            if time.monotonic() > deadline:
                raise JobFailed(f"its job ended well, but no output appeared in {late[0]} within --output-wait")
            time.sleep(0.2)

    name = f"{Path(tasks[0].step).stem}-{digest([str(task.directory) for task in tasks])[:8]}"
    return Task(directory / name, [], ["done"], {}, build, jobs, step="run_steps.py")


def _has_arrived(task: Task) -> bool:
    if STAMP not in listed(task.directory):
        return False
    stamp = Stamp(task.directory)
    return stamp.get("request") == task.request and stamp.is_readable()
