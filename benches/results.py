"""A benchmark's figures, as a table and as a plot."""

from dataclasses import dataclass
from pathlib import Path


@dataclass
class Row:
    measure: str
    ours: float
    unit: str
    against: str = ""
    theirs: float | None = None
    # The least ratio of theirs to ours that meets the goal.
    ratio_goal: float | None = None
    # Or the most that ours may be.
    limit: float | None = None

    @property
    def ratio(self) -> float | None:
        return None if self.theirs is None else self.theirs / max(self.ours, 1e-9)

    def verdict(self) -> str:
        if self.ratio_goal is not None and self.ratio is not None:
            goal = f"{self.ratio_goal:g}x" if self.ratio_goal >= 1 else f"within {1 / self.ratio_goal:g}x"
            return f"{goal}: {'met' if self.ratio >= self.ratio_goal else 'MISSED'}"
        if self.limit is not None:
            return f"under {self.limit:.3g} {self.unit}: {'met' if self.ours <= self.limit else 'MISSED'}"
        return ""

    def __str__(self) -> str:
        theirs = "" if self.theirs is None else f"{figure(self.theirs)} {self.unit}, {self.against}"
        ratio = "" if self.ratio is None else f"{figure(self.ratio)}x"
        return f"| {self.measure} | {figure(self.ours)} {self.unit} | {theirs} | {ratio} | {self.verdict()} |"


HEADER = "| measure | bt_executor | against | ratio | goal |\n| --- | --- | --- | --- | --- |"


def figure(number: float) -> str:
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"


def plot(rows: list[Row], path: Path) -> None:
    """Draws each ratio whose goal is to be ahead, with that goal."""
    from matplotlib.figure import Figure

    shown = [(row, row.ratio, row.ratio_goal) for row in rows if row.ratio and row.ratio_goal and row.ratio_goal > 1]
    drawing = Figure(figsize=(9, 0.33 * len(shown) + 1), layout="constrained")
    axes = drawing.subplots()
    labels = [f"{row.measure} ({row.against})" for row, _, _ in shown]
    bars = axes.barh(labels, [ratio for _, ratio, _ in shown], color="#7fb2dd")
    axes.bar_label(bars, [f"{figure(ratio)}x" for _, ratio, _ in shown], padding=8)
    axes.scatter([goal for _, _, goal in shown], labels, marker="|", s=220, color="black", label="goal", zorder=3)
    axes.set(xscale="log", xlabel="times faster, sooner or smaller", xlim=(1, 2 * max(ratio for _, ratio, _ in shown)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.invert_yaxis()
    axes.legend(loc="lower right")
    axes.spines[["top", "right"]].set_visible(False)
    drawing.savefig(path, dpi=110)
