"""When a dataset's next fit is due. docs/methods/model.md describes the schedule to users.

The answer depends only on the dataset's row, and is stored in it whenever that changes. A worker's poll
therefore compares one column with the clock. All times are in microseconds.
"""

from typing import TYPE_CHECKING, Any

from rankwise.timestamps import HOUR, MINUTE, SECOND

if TYPE_CHECKING:
    from rankwise.store.datasets import Dataset

# In a table this small, one row can change every answer.
SMALL_TABLE = 1_000
# Well under the number of rows whose live counts a process keeps exactly.
MAX_UNFITTED_ROWS = 500_000
# Both leave time for the fit itself, within the day and the hour that the manual promises.
MAX_WAIT = 23 * HOUR
ERASURE_WAIT = 55 * MINUTE

# If every row has changed, a dataset waits this many times the cost of a fit. If a tenth has, ten times that.
PATIENCE = 25
# Writing this many bytes of a model counts as much as a second of CPU.
BYTES_PER_SECOND = 5_000_000

# After a fit, a dataset rests this many times as long, so that no flood of writes keeps a worker over a fifth
# busy.
REST_FACTOR = 4
MIN_REST = SECOND
RETRY_REST = MINUTE


def next_fit_at(dataset: "Dataset") -> int | None:
    """When a fit is due if nothing more is written, or None if none is."""
    if not (dataset.interaction_count or dataset.model_id):
        return None
    times = [dataset.fit_wanted_at]
    if dataset.revision > dataset.attempted_revision:
        times.append(max(_worth_fitting_at(dataset), dataset.rest_until))
    return min((time for time in times if time is not None), default=None)


def _worth_fitting_at(dataset: "Dataset") -> int:
    """When the rows that were written or deleted since the last fit justify another."""
    since = dataset.unfitted_since
    changed = max(dataset.change_count - dataset.fitted_change_count, 1)
    if dataset.model_id is None:
        return since
    if dataset.settings.fit_every_hours:
        return max(since, dataset.fitted_at + int(dataset.settings.fit_every_hours * HOUR))
    if dataset.interaction_count <= SMALL_TABLE:
        return since
    if dataset.pinned:  # The new version would not be served. It is only there for when the pin goes.
        return since + MAX_WAIT
    if changed >= MAX_UNFITTED_ROWS:
        return since
    # What a stale model loses grows with the share of the rows that it lacks, and with the time it serves.
    changed_share = changed / dataset.interaction_count
    return since + min(int(PATIENCE * dataset.fit_cost / changed_share), MAX_WAIT)


def cost_of(summary: dict[str, Any]) -> int:
    """What the fit of the model with this summary cost, as CPU time."""
    # A cluster's CPU time is not this process's, so the time that passed stands in for it.
    seconds = max(summary["cpu_seconds"], sum(summary["seconds"].values()))
    return int((seconds + summary["bytes"] / BYTES_PER_SECOND) * SECOND)


def rest_after(duration: int) -> int:
    """How long new rows start no fit, after one that took this long."""
    return max(MIN_REST, REST_FACTOR * duration)
