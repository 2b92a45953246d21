"""A finished run's curves, under the names that its loggers gave them."""

from bustle.runs.folder import Run


def epochs(run: Run) -> list[dict[str, float]]:
    """What `history.csv` has for each epoch, fold after fold."""
    rows: dict[tuple[int, int], dict[str, float]] = {}
    for row in run.rows("history"):
        fold, epoch = int(row.pop("fold", 0)), int(row.pop("epoch"))
        part, values = f"fold{fold}/" * bool(fold) + row.pop("part"), rows.setdefault((fold, epoch), {"epoch": epoch})
        values |= {f"{part}/{name}": float(value) for name, value in row.items() if value}
    return list(rows.values())
