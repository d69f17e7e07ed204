"""RecTools' side of `benchmarks.sasrec`. It imports nothing of ours, so that it runs in any environment.

It trains until it is stopped. After each graded epoch it prints a line of JSON with the seconds of training
so far and each case's list, and waits for a line on standard input, so that grading is not timed.
"""

import json
import logging
import sys
import time

import numpy as np
import pandas as pd
from pytorch_lightning import Callback, LightningModule, Trainer, seed_everything
from rectools import Columns
from rectools.dataset import Dataset
from rectools.models import SASRecModel

LENGTH = 10
# Epochs go ungraded while grading has taken more than this, as a share of the training time.
MAX_GRADING_SHARE = 0.2


def dataset_of(rows: np.ndarray) -> Dataset:
    """From (user, item) rows in time order. Their places stand for times, so that ties keep one order."""
    columns = {Columns.User: rows[:, 0], Columns.Item: rows[:, 1], Columns.Weight: 1.0}
    return Dataset.construct(pd.DataFrame(columns | {Columns.Datetime: pd.to_datetime(np.arange(len(rows)))}))


class Reporter(Callback):
    """Times the training, and prints the lists."""

    def __init__(self, model: SASRecModel, histories: Dataset, limit: float) -> None:
        self.model, self.histories, self.limit = model, histories, limit
        self.started, self.grading = time.perf_counter(), 0.0

    def __deepcopy__(self, memo: object) -> "Reporter":
        return self  # RecTools copies its trainer, and this must keep the model that is trained.

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        paused = time.perf_counter()
        seconds = paused - self.started - self.grading
        if seconds < self.limit and self.grading > MAX_GRADING_SHARE * seconds:
            return
        self.model.is_fitted = True
        cases = self.histories.user_id_map.external_ids
        found = self.model.recommend(cases, self.histories, LENGTH, True, on_unsupported_targets="ignore")
        lists = found.groupby(Columns.User)[Columns.Item].agg(list).to_dict()
        print(
            json.dumps({"epoch": trainer.current_epoch + 1, "seconds": seconds, "lists": lists}), flush=True
        )
        trainer.should_stop = not sys.stdin.readline()
        module.train()
        self.grading += time.perf_counter() - paused


def main() -> None:
    tables, settings, limit = np.load(sys.argv[1]), json.loads(sys.argv[2]), float(sys.argv[3])
    logging.disable(logging.INFO)
    seed_everything(0, verbose=False)
    trainer = Trainer(
        accelerator="cpu",
        max_epochs=-1,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    model = SASRecModel(**settings, get_trainer_func=lambda: trainer, recommend_torch_device="cpu")
    past = dataset_of(tables["past"])
    trainer.callbacks.append(Reporter(model, dataset_of(tables["histories"]), limit))
    model.fit(past)


if __name__ == "__main__":
    main()
