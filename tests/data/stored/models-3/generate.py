"""Write this directory's model files and expected predictions. Run it with fitsweep 0.3.1."""

import io
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from click.testing import CliRunner

import fitsweep
from fitsweep.cli.group import main

OUTPUT_DIRECTORY = Path(__file__).parent
KERNEL = "--family kernel"


def build_cases():
    """Yield (name, training table, flags of `fit`)."""
    rng = np.random.default_rng(0)
    a, b = rng.uniform(1, 5, (2, 60)).round(4)
    noise = rng.normal(size=60)
    one, two = pd.DataFrame({"a": a}), pd.DataFrame({"a": a, "b": b})
    shop = np.resize(["east", "north", "south"], 60)
    shop_effect = np.resize([0, 2, -1], 60)
    days = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=60)})
    wave, line = np.sin(3 * a) * b + 0.2 * noise, 1 + 2 * a + 0.3 * noise
    skewed = np.exp(rng.uniform(0, 6, 60)).round(4)
    incomplete = two.assign(b=two["b"].where(np.arange(60) % 4 > 0))
    batch = np.arange(60) // 5
    batch_noise = rng.normal(size=12)[batch]

    yield "polynomial", one.assign(y=a**2 - 4 * a + 0.2 * noise), ""
    yield "ridge", two.assign(y=wave), "--degree 3 --alpha 0.1 --basis legendre --scale symmetric"
    yield "no_intercept", one.assign(y=line), "--degree 2 --alpha 0 --intercept none"
    yield "log_feature", pd.DataFrame({"a": skewed, "y": np.log(skewed) + 0.2 * noise}), ""
    yield "log_target", two.assign(y=a**3.5 / b**1.5 * np.exp(0.1 * noise)), ""
    yield "transforms", one.assign(y=a**2 * np.exp(noise / 9)), "--target log(y) --features sqrt(a)"
    yield "products", two.assign(y=a * b - 9 + 0.1 * noise), ""
    yield "spline", two.assign(y=np.sin(3 * a) + b + 0.1 * noise), "--family spline"
    yield "kernel", two.assign(y=wave)[:30], KERNEL
    yield "stack", two.assign(y=np.abs(a - 3) * b - np.sin(3 * b) + 0.4 * noise)[:36], ""
    yield "stack_log_target", two.assign(y=np.exp(np.sin(2 * a) + b / 2 + 0.2 * noise)), ""
    yield "plateau", one.assign(y=10 - 25 * np.exp(-1.3 * a) + 0.1 * noise)[:30], ""
    yield "heteroscedastic", one.assign(y=20 * a - 50 + a**2 * noise / 4), ""
    yield "weights", one.assign(y=2 * a + a * noise / 9), "--degree 1 --alpha 0 --weights 1/x^2"
    yield "known_sd", one.assign(sd=a / 5, y=2 * a + a * noise / 5), "--sd sd"
    yield "groups", one.assign(batch=batch, y=line + batch_noise), "--group batch"
    yield "missing_values", incomplete.assign(y=a + b + 0.2 * noise), ""
    yield "missing_values_stack", incomplete.assign(y=wave), ""
    yield "text_levels", one.assign(shop=shop, y=line + shop_effect), ""
    yield "text_baseline", one.assign(shop=shop, y=line + shop_effect), "--degree 1"
    yield "text_kernel", one.assign(shop=shop, y=np.sin(a) * shop_effect + noise / 9)[:30], KERNEL
    yield "dates", days.assign(y=np.arange(60) / 4 + noise), ""
    yield "local_level", days.assign(y=50 + noise.cumsum()), ""
    walk = 4 * noise.cumsum()
    yield "local_level_trend", one.assign(t=np.arange(60), y=9 * a + walk), "--time t"


def build_new_rows(table):
    """Return rows inside and beyond the training range, with a missing value and a new level."""
    columns = {}
    for position, (name, values) in enumerate(table.drop(columns="y").items()):
        if name == "shop":
            columns[name] = ["east", "north", "south", "west", "east", "north", "west", "south"]
            continue
        fractions = np.roll([0.1, 0.5, 0.9, 1.05, 1.5, 4, -0.1, -0.6], position)
        new_values = pd.Series(values.min() + (values.max() - values.min()) * fractions)
        columns[name] = new_values.dt.round("D") if name == "day" else new_values.round(4)
    rows = pd.DataFrame(columns).assign(row=range(8))
    incomplete = [rows.iloc[[1]].drop(columns=name) for name in columns]
    return pd.concat([rows, *incomplete]).assign(row=range(8 + len(columns)))


def run_command(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def write_case(name, table, flags, scratch_directory):
    training_path, new_path = scratch_directory / "table.csv", scratch_directory / "new.csv"
    model_path = OUTPUT_DIRECTORY / f"{name}.json"
    table.to_csv(training_path, index=False)
    run_command("fit", training_path, "--target", "y", *flags.split(), "--out", model_path)
    new_rows = build_new_rows(table)
    if name == "transforms":
        new_rows["a"] = new_rows["a"].abs()
    new_rows.to_csv(new_path, index=False)
    expected, mean = (
        pd.read_csv(io.StringIO(run_command("predict", model_path, new_path, "--interval", kind)))
        for kind in ("new", "mean")
    )
    expected = expected.assign(mean_lower=mean["lower"], mean_upper=mean["upper"])
    expected.to_csv(model_path.with_suffix(".csv"), index=False)


if __name__ == "__main__":
    assert fitsweep.__version__ == "0.3.1"
    with tempfile.TemporaryDirectory() as directory:
        for case in build_cases():
            write_case(*case, Path(directory))
