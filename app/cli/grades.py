"""A model's grades beside those of the baselines, as `fit` and `evaluate` print them."""

from typing import TYPE_CHECKING

from app.cli.output import figure, print_table

if TYPE_CHECKING:
    from app.training.validate import Quality


def print_grades(quality: "Quality") -> None:
    """Print a model's figures as a table, beside its baselines."""
    models = {
        "Rankwise": (quality.ratings, quality.lists),
        "Bias baseline": (quality.bias_baseline, None),
        "Popularity": (None, quality.popularity_baseline),
    }
    rows = []
    for name, (errors, lists) in models.items():
        rated = (errors.rmse, errors.mae, errors.interval_coverage) if errors else (None,) * 3
        listed = (lists.ndcg, lists.recall, lists.coverage) if lists else (None,) * 3
        if errors or lists:
            rows.append([name, *(figure(value, ".4f") for value in (*rated, *listed))])
    print_table(["", "RMSE", "MAE", "In interval", "nDCG@10", "Recall@10", "Coverage"], rows)
