"""Models that use pandas, against finite differences of the models themselves."""

import dataclasses
import importlib

import numpy as np
import pytest
from scipy import integrate, special, stats
from support import assert_close, directional, run_cli

import s2s

pd = pytest.importorskip("pandas")
P = np.array([0.7, -0.4, 1.3])


def table():
    """Shuffled labels, a missing value, and columns of integers, text and times."""
    rng = np.random.default_rng(0)
    df = pd.DataFrame({name: rng.uniform(0.5, 2, 12) for name in "xyz"}, index=rng.permutation(12))
    df["g"], df["kind"] = np.arange(12) % 3, list("ab" * 6)
    df["when"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.cumsum(1 + df.g.values), "D")
    df.iloc[4, 2] = np.nan
    return df


def squares(x):
    """A sum that depends on where each value is, and on which are missing."""
    values = np.ravel(np.asarray(x))
    return np.nansum(values**2 * np.arange(1, len(values) + 1))


def curve(p, df):
    return p[0] * np.exp(p[1] * df["x"]) + p[2] * df.z


def with_curve(p, df):
    return df.assign(c=curve(p, df))


def add_column(df, name, values):
    df[name] = values


def assigned_by_a_helper(p, df):
    df = df.copy()
    alias = df
    for k in range(8):
        add_column(alias, f"c{k % 2}", p[k % 3] * df["x"] + k)
    return df["c0"] * df["c1"] + p[df["g"].values]


def masked_writes(p, df):
    df = df.copy()
    df["c"] = 0.0
    df.loc[df.g == 1, "c"] = p[0] * df.y
    df.loc[df.g == 2, "c"] += p[1]
    df.iloc[0, 0] = p[2] ** 2
    df["c"] *= df["x"]
    return df[["c", "x"]]


def recurrence(p, df):
    df = df.reset_index(drop=True)
    df["level"] = 1.0
    for i in range(1, len(df)):
        df.loc[i, "level"] = p[0] * df.loc[i - 1, "level"] + p[1] * df.at[i, "x"]
    return df.level


def accumulated(p, df):
    total = 0.0
    for k, name in enumerate(df.columns[:3]):
        total = total + p[k] * df[name]
    return total


def added_in_a_loop(p, df):
    total = p[0] * df.y
    total += p[1]
    for k in range(8):
        total += p[k % 3] * df.x.sort_index() ** k
    return total.shift()


def data_overwritten(p, df):
    df = df.copy()
    before, weights = p[0] * df.x, df.y.values * p[1]
    df.iloc[0, 0] = df.iloc[0, 1] = 9.0
    return before + df.x * weights


def preallocated(p, df):
    out = pd.DataFrame(index=df.index, columns=["a", "b"])
    for label in df.index:
        out.loc[label, "a"] = p[0] * df.x[label] ** 2
    return out.a.astype(float)


def changed_in_place(p, df):
    c = curve(p, df)
    alias = c
    c += p[0] * df.y.iloc[:9]
    c[c > 2.5] = p[1]
    c.fillna(p[2], inplace=True)
    return alias


def array_plus_series(p, df):
    total = np.ones(12)
    total += curve(p, df)
    return total - df.y.sort_index()


def rows(p, df):
    total = 0.0
    for row in df.itertuples():
        total += np.sin(p[row.g] * row.x)
    for row in with_curve(p, df).dropna().itertuples(index=False):
        total += row.c * row.y if row.kind == "a" else row.c
    for _, row in with_curve(p, df).dropna().iterrows():
        total += row["c"] ** 2 * p[0]
    return total


def loop_over_groups(p, df):
    return sum(p[g] * part["c"].mean() ** 2 for g, part in with_curve(p, df).groupby("g"))


def relabelled(p, df):
    df = with_curve(p, df)[["c", "x", "y"]]
    df.columns = ["a", "b", "c"]
    df.insert(0, "d", df.pop("a") * 2)
    del df["b"]
    return df.rename(columns={"d": "e"})["e"] * df.c


def by_time(p, df):
    return curve(p, df).set_axis(df.when)


# fmt: off
QUICK = {
    "alignment": lambda p, df: curve(p, df) - p[0] * df.y.sort_index().iloc[2:],
    "skipped": lambda p, df: np.mean(np.log(curve(p, df))) + curve(p, df).std(),
    "product": lambda p, df: df[["x", "y"]] @ p[:2] - df.y,
    "distribution": lambda p, df: stats.norm.logpdf(df.y, p[0] * df.x + p[df.g], p[2]),
    "group sums": lambda p, df: with_curve(p, df).groupby("kind")["c"].sum(),
    "rolling": lambda p, df: curve(p, df).rolling(3, min_periods=2).mean(),
    "writes": masked_writes,
}
MORE = {
    "duplicates": lambda p, df: curve(p, df).set_axis(df.g) * df.y.iloc[:4].set_axis([1, 1, 0, 7]),
    "frame and series": lambda p, df: df[["x", "y"]] * pd.Series(p, index=["y", "w", "x"]),
    "frame and array": lambda p, df: (df[["x", "y", "z"]] * p).sum(axis=1),
    "frames": lambda p, df: (df[["x", "z"]] * p[0]) / df[["z", "y", "x"]].iloc[::-1] ** p[1],
    "named operators": lambda p, df: df[["x", "y"]].sub(curve(p, df).sort_index(), axis=0).rdiv(2),
    "fill_value": lambda p, df: curve(p, df).iloc[:7].add(df.y.iloc[3:] * p[0], fill_value=1.0),
    "level": lambda p, df: df.set_index(["g", "kind"]).x.mul(pd.Series(p), level=0),
    "ufuncs": lambda p, df: np.maximum(special.softplus(curve(p, df)), df.y.sort_index() + 1),
    "dot": lambda p, df: df[["x", "y"]].dot(pd.Series(p[:2], index=["y", "x"])) @ df.y.sort_index(),
    "reductions": lambda p, df: [(c := curve(p, df)).min(), c.max(), c.prod(), c.var(), c.sem()],
    "order": lambda p, df: [(c := curve(p, df)).median(), c.quantile(0.3), np.std(c)],
    "frame reductions": lambda p, df: with_curve(p, df).mean(numeric_only=True),
    "whole frame": lambda p, df: np.sum(df[["x", "z"]] * p[0]) * (df[["x", "z"]] * p[1]).std(),
    "scans": lambda p, df: (c := curve(p, df)).cumsum() + c.cumprod() + c.cummax() + c.cummin(),
    "differences": lambda p, df: (c := curve(p, df)).diff() + c.pct_change(2) * c.shift(-1),
    "correlation": lambda p, df: curve(p, df).corr(df.y) + df.x.cov(curve(p, df)),
    "covariances": lambda p, df: (df[["x", "y"]] ** p[:2]).cov(),
    "masks": lambda p, df: (c := curve(p, df))[c > 2].sum() * c.where(df.g > 0, p[0]).mask(c > 2.5),
    "discarded": lambda p, df: np.sqrt(p[0] * (df.x - 1)).sum() + np.where(df.g > 0, df.x**p[0], 0),
    "clip": lambda p, df: np.clip(curve(p, df), 1.5, 2 * p[2]) + df.x.clip(lower=p[0] * df.y),
    "gaps": lambda p, df: (c := curve(p, df)).ffill() * c.interpolate() + c.fillna(c.mean()),
    "cells": lambda p, df: (c := curve(p, df)).iloc[-1] * c[3] + with_curve(p, df).loc[3, "c"],
    "map": lambda p, df: df.kind.map({"a": p[0], "b": p[1]}) * df.g.map(pd.Series(p)),
    "apply": lambda p, df: curve(p, df).apply(np.sin) + df.x.apply(lambda v: p[0] if v > 1 else v),
    "apply to rows": lambda p, df: df.apply(lambda row: row["x"] ** p[row.g], axis=1),
    "chain": lambda p, df: df.assign(c=lambda d: d.x * p[0]).query("c > 1").c.pipe(np.square),
    "sorting": lambda p, df: with_curve(p, df).sort_values("c", ascending=False)[["c", "x"]],
    "largest": lambda p, df: curve(p, df).nlargest(4),
    "merge": lambda p, df: (m := df.merge(pd.DataFrame({"g": [2, 0, 1], "e": p}), on="g")).e * m.x,
    "concat": lambda p, df: pd.concat([curve(p, df), df.x, pd.Series(p)]),
    "side by side": lambda p, df: pd.concat([curve(p, df).iloc[2:], df.x], axis=1).T.sum(),
    "reshaping": lambda p, df: with_curve(p, df).groupby(["g", "kind"]).c.mean().unstack(),
    "records": lambda p, df: pd.DataFrame([{"a": p[k] ** 2, "b": k} for k in range(3)])["a"],
    "stacked": lambda p, df: np.column_stack([curve(p, df), df.x]) @ p[:2],
    "statistics": lambda p, df: (g := curve(p, df).groupby(df.g)).std() + g.max() * g.median(),
    "frame groups": lambda p, df: with_curve(p, df).groupby("g")[["c", "z"]].mean(),
    "flat groups": lambda p, df: with_curve(p, df).groupby("g", as_index=False)["c"].sum(),
    "agg": lambda p, df: with_curve(p, df).groupby("g").agg(a=("c", "var"), n=("x", "count")),
    "agg list": lambda p, df: curve(p, df).groupby(df.kind, sort=False).agg(["min", "first"]),
    "transform": lambda p, df: (g := curve(p, df).groupby(df.g)).transform("mean") * g.cumsum(),
    "group shifts": lambda p, df: (g := with_curve(p, df).groupby("g").c).shift() * g.diff(),
    "group function": lambda p, df: df.groupby("g").x.transform(lambda x: x**p[0] / x.sum()),
    "group apply": lambda p, df: df.groupby("g").apply(lambda d: (d.x**p[0] * d.y).sum()),
    "bins": lambda p, df: curve(p, df).groupby(pd.cut(df.x, [0, .1, 1, 1.8]), observed=False).sum(),
    "windows": lambda p, df: (w := curve(p, df).rolling(4, 2, center=True)).std() + w.max(),
    "expanding": lambda p, df: (df[["x", "z"]] ** p[0]).expanding().sum(),
    "time windows": lambda p, df: by_time(p, df).rolling("4D", closed="left").sum(),
    "resample": lambda p, df: by_time(p, df).resample("2D").mean(),
    "grouped windows": lambda p, df: with_curve(p, df).groupby("g").c.rolling(2).mean(),
    "moments": lambda p, df: curve(p, df).skew() + curve(p, df).kurt(),
    "pivot table": lambda p, df: with_curve(p, df).pivot_table("c", "g", "kind"),
    "replace": lambda p, df: (df.x * p[0] + np.where(df.g, 0, np.inf)).replace(np.inf, p[1]),
    "ewm": lambda p, df: curve(p, df).ewm(span=3).mean() + curve(p, df).ewm(halflife=2).std(),
    "smoothing": lambda p, df: df.x.ewm(alpha=p[0], adjust=False).mean(),
} | {
    f.__name__: f
    for f in (assigned_by_a_helper, recurrence, accumulated, changed_in_place, array_plus_series,
              added_in_a_loop, data_overwritten, preallocated, rows, loop_over_groups, relabelled)
}
# fmt: on


def loss_of(model):
    return lambda p, df: squares(model(p, df))


ALONG = np.array([0.3, -0.8, 0.5])
MODELS = [
    *(pytest.param(model, id=name) for name, model in QUICK.items()),
    *(pytest.param(model, id=name, marks=pytest.mark.slow) for name, model in MORE.items()),
]


@pytest.mark.parametrize("model", MODELS)
def test_both_modes(model):
    f, df = loss_of(model), table()
    slope = directional(f, (P, df), (0,), (ALONG,), step=1e-5)
    value, gradient = s2s.value_and_grad(f)(P, df)
    assert_close(value, f(P, df), 1e-12)
    assert_close(gradient @ ALONG, slope, 1e-6)
    if model not in MORE.values():
        assert_close(s2s.jvp(f)(P, df, tangents=ALONG)[1], slope, 1e-6)
    pd.testing.assert_frame_equal(df, table())


@pytest.mark.slow
@pytest.mark.parametrize("name", ["alignment", "group sums", "rolling", "writes"])
def test_second_order(name):
    f, df, step = loss_of(QUICK[name]), table(), 1e-4 * ALONG
    curvature = (f(P + step, df) - 2 * f(P, df) + f(P - step, df)) / 1e-8
    assert_close(ALONG @ s2s.hessian(f)(P, df) @ ALONG, curvature, 1e-5)


def by_label(params, scale=1.0):
    return scale * params["a"] ** 2 * params.b + params[["b"]].sum()


@dataclasses.dataclass
class Settings:
    params: object
    scale: float


def test_a_series_gives_a_series():
    params, want = pd.Series({"b": 3, "a": 2}), pd.Series({"b": 5.0, "a": 12.0})
    pd.testing.assert_series_equal(s2s.grad(by_label)(params), want)
    _, slope = s2s.jvp(by_label)(params, tangents=pd.Series({"a": 1.0, "b": 0.0}))
    assert slope == 12.0


@pytest.mark.slow
def test_labels_in_other_derivatives_and_containers():
    params, want = pd.Series({"b": 3.0, "a": 2.0}), pd.Series({"b": 5.0, "a": 12.0})
    assert s2s.hessian(by_label)(params).loc["a"].to_dict() == {"b": 4.0, "a": 6.0}
    pd.testing.assert_series_equal(s2s.vjp(by_label)(params)[1](1.0), want)
    found = s2s.grad(lambda d: by_label(**d))({"params": params, "scale": 1.0})
    pd.testing.assert_series_equal(found["params"], want)
    found = s2s.grad(lambda d: by_label(d.params, d.scale))(Settings(params, 1.0))
    pd.testing.assert_series_equal(found.params, want)
    frame = table()[["x", "y"]]
    pd.testing.assert_frame_equal(s2s.grad(lambda d: (d**2).sum().sum())(frame), 2 * frame)


def test_a_series_as_the_result():
    df = table()
    found = s2s.jacobian(lambda p: p[0] * df.x - p[1] ** 2)(P[:2])
    assert_close(found, np.column_stack([df.x, np.full(12, -2 * P[1])]))


DATA = table()


def stores_a_column(a):
    DATA["fit"] = a * DATA["x"]
    return misfit()


def misfit():
    return ((DATA["fit"] - DATA["y"]) ** 2).sum()


def test_a_global_table_ends_as_the_model_leaves_it():
    gradient = s2s.grad(stores_a_column)
    for a in (1.0, 2.0):
        assert_close(gradient(a), 2 * np.sum((a * DATA.x - DATA.y) * DATA.x))
        assert_close(DATA["fit"].values, a * DATA["x"].values)


def memo(p, df):
    if "c" not in df:
        df["c"] = p[0] * df.x
    return df["c"].sum()


def stale_view(p, df):
    df = df.assign(c=p[0] * df.x)
    view = df["c"].values
    df.loc[3, "c"] = p[1]
    return view.sum()


def through_a_solver(p, df):
    rates = pd.Series(p)
    return integrate.quad(lambda t: rates[0] * t, 0, 1)[0]


def halved(x):
    return x.sum() / 2


s2s.vjp_rule(halved)(lambda g, result, x: (np.full(len(x), g / 2),))


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        memo,
        stale_view,
        through_a_solver,
        lambda p, df: df.eval("x * @p[0]").sum(),
        lambda p, df: (curve(p, df).rolling(4).skew() ** 2).sum(),
        lambda p, df: np.sum(df.x.values * with_curve(p, df).set_index("c").index.values),
        lambda p, df: pd.Series(p, dtype="float32").sum(),
        lambda p, df: s2s.grad(lambda x: (x**2).sum())(p[0] * df.x).sum(),
        lambda p, df: halved(p[0] * df.x),
    ],
)
def test_what_cannot_be_followed_is_refused_at_the_models_line(model):
    with pytest.raises(s2s.CompileError, match=r"^\S*test_pandas.py:\d+"):
        s2s.grad(model)(P, table().assign(c=1.0))


@pytest.mark.slow
def test_a_generated_module_stands_alone(tmp_path, monkeypatch):
    (tmp_path / "sites.py").write_text(
        "import pandas as pd\n"
        "def loss(a, df: pd.DataFrame):\n"
        "    df = df.assign(fit=a * df['x'])\n"
        "    return (df.groupby('g')['fit'].sum() ** 2).sum()\n"
    )
    run_cli("gen", "sites.py", "--wrt", "a", "-o", "sites_grad.py", cwd=tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    df = table()
    want = 2 * 1.5 * (df.groupby("g").x.sum() ** 2).sum()
    assert_close(importlib.import_module("sites_grad").loss_grad(1.5, df), want)
