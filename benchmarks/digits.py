"""Speed against correct digits, on columns in everyday units. It redraws docs/speed.png."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import legendre as lg
from benchmarks.harness import duration, race, table
from benchmarks.peers import contenders
from benchmarks.truth import correct_digits, exact_coefficients, on_grid

ROWS = 5_000_000
CHART = Path(__file__).resolve().parents[1] / "docs" / "speed.png"


def data() -> tuple[np.ndarray, np.ndarray]:
    """A calendar year and its square, an income, a rate, and six standardised columns."""
    rng = np.random.default_rng(0)
    year = rng.uniform(1950, 2025, ROWS)
    everyday = year, year**2, rng.lognormal(10.5, 0.8, ROWS), rng.uniform(0.01, 0.08, ROWS)
    X = np.column_stack([*everyday, rng.normal(size=(ROWS, 6))])
    coef = [-3.9, 1e-3, 2e-5, 30, *rng.normal(size=6)]
    return on_grid(X), on_grid(3800 + X @ coef + rng.normal(size=ROWS))


def draw(points: dict[str, tuple[float, float]]) -> None:
    figure = Figure((7, 3.3), layout="constrained")
    ax = figure.add_subplot(xscale="log", ylim=(-2.2, 18), yticks=range(0, 17, 4))
    for place, (name, (seconds, digits)) in enumerate(sorted(points.items(), key=lambda p: p[1])):
        style = {"color": "#c0392b", "weight": "bold"} if name == "legendre" else {"color": "0.25"}
        ax.plot(1000 * seconds, digits, "o", color=style["color"])
        # Neighbours are named above and below in turn.
        side = {
            "xytext": (0, -14 if place % 2 else 7),
            "textcoords": "offset points",
            "ha": "center",
        }
        ax.annotate(name, (1000 * seconds, digits), fontsize="small", **side, **style)
    times = [1000 * seconds for seconds, _ in points.values()]
    ax.set_xlim(min(times) / 1.5, max(times) * 1.8)
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.set(xlabel="milliseconds", ylabel="correct digits")
    ax.set_title(f"{ROWS:,} rows × 10 columns in everyday units", loc="left")
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(CHART, dpi=110)


def run() -> None:
    X, y = data()
    exact, work = exact_coefficients(X, y), contenders(X, y)
    times = race(work, 5, budget=2)
    points = {name: (times[name], correct_digits(fit(), exact)) for name, fit in work.items()}
    print(f"\nThe condition number is {lg.fit_arrays(X, y).condition:.2g}.")
    rows = ([name, duration(seconds), f"{found:.1f}"] for name, (seconds, found) in points.items())
    table(["solver", "time", "correct digits"], rows)
    draw(points)
