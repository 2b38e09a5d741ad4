"""The validated specification of one scenario of a study."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from math import prod
from typing import Any

from fitsweep.core.cells import Grid, Method, Scenario, format_scenario, label_values, sort_labels
from fitsweep.core.checks import (
    MAX_BYTES_PER_SEED,
    MAX_CELLS,
    MAX_FITS,
    check_list,
    check_n_train,
    check_seeds,
)
from fitsweep.core.errors import InputError
from fitsweep.families.imputation import bind_with_imputation
from fitsweep.families.protocol import CostEstimate, Family
from fitsweep.sources.keywords import KeywordFunction
from fitsweep.sources.source import Source
from fitsweep.study.columns import EXCESS_MSE, check_column_names

# A family or a scikit-learn regressor, or a dict of them by method name.
Methods = Any
MAX_SCENARIOS = 1000
_MAX_BLOCK_VALUES, _MAX_BLOCK_SIZE = 1 << 22, 256


@dataclass(frozen=True)
class Plan:
    """Everything needed to run one scenario.

    Parameters
    ----------
    source
        The source, with the scenario's factor levels applied.
    families
        The family of each method, bound to the source.
    n_train
        The training sizes, in ascending order.
    seeds
        The seed numbers.
    scenario
        The label of each factor's level.
    metrics
        The user's metrics, by name.
    """

    source: Source
    families: dict[str, Family]
    n_train: tuple[int, ...]
    seeds: tuple[int, ...]
    scenario: Scenario = field(default_factory=dict)
    metrics: dict[str, KeywordFunction] = field(default_factory=dict)

    @cached_property
    def grid(self) -> Grid:
        methods = (
            Method(name, family.name, family.axes, family.form, family.tuned_axes)
            for name, family in self.families.items()
        )
        return Grid(self.n_train, tuple(methods))

    @property
    def metric_names(self) -> list[str]:
        """The metrics beside the MSE. A user's metric replaces a built-in one of its name."""
        built_in = [] if self.source.noise is None else [EXCESS_MSE]
        return list(dict.fromkeys([*built_in, *self.metrics]))

    @cached_property
    def cost(self) -> CostEstimate:
        """The cost of one seed, summed over all methods and sizes."""
        costs = [self.estimate_cost(name, n) for name in self.families for n in self.n_train]
        value_count = self.source.count_draw_values(self.n_train)
        value_count += sum(cost.value_count for cost in costs)
        if self.metrics:  # they need the test predictions of all settings at once
            value_count += self.grid.shape[1] * self.source.n_test
        operation_count = sum(cost.operation_count for cost in costs)
        return CostEstimate(
            operation_count, value_count, min(cost.max_block_size for cost in costs)
        )

    @property
    def seeds_per_piece(self) -> int:
        """The seed count of each stored piece of samples. It is independent of the families."""
        return _compute_block_size(self.source.count_draw_values(self.n_train), _MAX_BLOCK_SIZE)

    @cached_property
    def blocks(self) -> list[range]:
        """The blocks of seed indices. They ignore the workers, which thus change no result."""
        max_size = min(self.cost.max_block_size, self.seeds_per_piece)
        return self.split_seeds(_compute_block_size(self.cost.value_count, max_size))

    @property
    def stored_bytes(self) -> int:
        """The size of the stored samples and scores. The pipeline stores the scores twice."""
        score_count = 2 * (2 + len(self.metrics)) * len(self.grid)
        return 8 * len(self.seeds) * (self.source.count_draw_values(self.n_train) + score_count)

    def estimate_cost(self, method: str, n_train: int) -> CostEstimate:
        """Estimate the cost of one method on one seed.

        Parameters
        ----------
        method
            The name of the method.
        n_train
            The training size.
        """
        source = self.source
        return self.families[method].estimate_cost(n_train, source.n_test, source.x.shape[1])

    def split_seeds(self, size: int) -> list[range]:
        """Split the seed indices into consecutive ranges.

        Parameters
        ----------
        size
            The length of each range but the last.
        """
        indices = range(len(self.seeds))
        return [indices[start : start + size] for start in indices[::size]]

    def get_seeds(self, indices: range) -> tuple[int, ...]:
        """Return the seed numbers of a block.

        Parameters
        ----------
        indices
            Consecutive indices into `seeds`.
        """
        return self.seeds[indices.start : indices.stop]


def make_plans(
    source: Source,
    model: Methods,
    n_train: Any,
    seeds: Any,
    factors: Mapping[str, Any] | None = None,
    metrics: Mapping[str, Callable[..., Any]] | None = None,
) -> list[Plan]:
    """Validate a study, and plan each scenario, with the last factor changing fastest.

    Parameters
    ----------
    source, model, n_train, seeds, factors, metrics
        As in `fitsweep.sweep`.
    """
    families, sizes, seeds = normalize_methods(model), check_n_train(n_train), check_seeds(seeds)
    levels = {
        name: label_values(check_list(values, f"factors.{name}"))
        for name, values in _check_mapping(factors, "factors", '{"noise": [0.1, 1]}').items()
    }
    functions = {
        name: KeywordFunction(function, 2, f"metrics.{name}")
        for name, function in _check_mapping(metrics, "metrics", '{"mae": function}').items()
    }
    _check_size(families.values(), len(sizes), len(seeds), prod(map(len, levels.values())))
    check_column_names(families, levels, functions)
    plans = []
    for labels in product(*map(sort_labels, levels.values())):
        scenario = dict(zip(levels, labels, strict=True))
        values = {name: levels[name][label] for name, label in scenario.items()}
        try:
            plan = Plan(_apply_factors(source, values), families, sizes, seeds, scenario, functions)
            plans.append(_bind_plan(plan))
        except InputError as error:
            if not scenario:
                raise
            problem = f"{error.problem} (In the scenario {format_scenario(scenario)}.)"
            raise InputError(problem, error.key) from error
    return plans


def make_plan(source: Source, model: Methods, n_train: Any, seeds: Any) -> Plan:
    """Validate and plan a study that has no factors and no metrics.

    Parameters
    ----------
    source, model, n_train, seeds
        As in `fitsweep.sweep`.
    """
    return make_plans(source, model, n_train, seeds)[0]


def normalize_methods(model: Methods) -> dict[str, Family]:
    """Convert `model` to a family for each method name.

    Parameters
    ----------
    model
        A family or a regressor, which is named after its family, or a dict of them by name.
    """
    if not isinstance(model, Mapping) or not model:
        family = _convert_to_family(model)
        return {family.name: family}
    families = {}
    for name, value in model.items():
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"has a method named {name!r}. Use a non-empty string.", "model")
        try:
            families[name] = _convert_to_family(value)
        except InputError as error:
            raise error if error.key == "model" else error.prefix_key(name) from None
    return families


def _convert_to_family(model: Any) -> Family:
    if isinstance(model, Family):
        return model
    if hasattr(model, "get_params"):
        from fitsweep.families.sklearn import Sklearn

        return Sklearn(model)
    raise InputError(
        f"has {model!r}. Give a family such as fs.models.Spline(...), a scikit-learn regressor, or "
        "a dict of them by name.",
        "model",
    )


def _check_mapping(mapping: Any, key: str, example: str) -> Mapping[str, Any]:
    if not isinstance(mapping, Mapping | None):
        raise InputError(f"is {mapping!r}. Give a dict such as {example}.", key)
    for name in mapping or {}:
        if not isinstance(name, str) or not name.isidentifier():
            raise InputError(f"has the name {name!r}. Use letters, digits and underscores.", key)
    return mapping or {}


def _check_size(
    families: Collection[Family], size_count: int, seed_count: int, scenario_count: int
) -> None:
    if scenario_count > MAX_SCENARIOS:
        problem = f"make {scenario_count:,} scenarios. The limit is {MAX_SCENARIOS:,}"
        raise InputError(f"{problem}: use fewer levels.", "factors")
    setting_count = sum(family.setting_count for family in families)
    if (cell_count := size_count * setting_count) > MAX_CELLS:
        raise InputError(
            f"has {cell_count:,} cells: {setting_count:,} settings at each of {size_count:,} "
            f"sizes. The limit is {MAX_CELLS:,}: shorten an axis.",
            "grid",
        )
    if (fits_per_seed := cell_count * scenario_count) * seed_count > MAX_FITS:
        raise InputError(
            f"has {seed_count:,}, which makes {fits_per_seed * seed_count:,} fits. The limit is "
            f"{MAX_FITS:,}: use {MAX_FITS // fits_per_seed:,} seeds, or fewer cells.",
            "seeds",
        )


def _apply_factors(source: Source, values: Mapping[str, Any]) -> Source:
    try:
        return source.apply_factors(values)
    except InputError as error:
        raise error.prefix_key("factors" if error.key in values else "source") from error


def _check_metric_arguments(metric: KeywordFunction, source: Source) -> None:
    weights = ["sample_weight"] if source.data and source.data.weights is not None else []
    available = [*source.get_trial_arguments(0), "estimator", "X", *weights]
    if "sample_weight" in metric.required and "sample_weight" not in available:
        raise InputError(
            "has the parameter 'sample_weight', but the source has no weights: only a weighted "
            "table does. Remove the parameter, or give it the default None.",
            metric.key,
        )
    metric.check_arguments(available)


def _bind_plan(plan: Plan) -> Plan:
    """Bind the families to the plan's source, and validate everything that depends on it."""
    source, families = plan.source, {}
    source.check_can_draw(plan.seeds, plan.n_train[-1])
    for metric in plan.metrics.values():
        _check_metric_arguments(metric, source)
    for name, family in plan.families.items():
        try:
            families[name] = bind_with_imputation(family, source, plan.n_train)
        except InputError as error:
            if len(plan.families) == 1 or error.key == "n_train":
                raise
            raise error.prefix_key(name) from error
    plan = replace(plan, families=families)
    if (byte_count := 8 * plan.cost.value_count) > MAX_BYTES_PER_SEED:
        raise InputError(
            f"needs {byte_count / 1e9:.1f} GB of memory for one seed's samples and models. The "
            f"limit is {MAX_BYTES_PER_SEED / 1e9:g} GB: use fewer or smaller n_train.",
            "grid",
        )
    return plan


def _compute_block_size(values_per_seed: int, max_size: int) -> int:
    """Return the largest power of two, up to `max_size`, whose values stay near the CPU cache."""
    return 1 << (max(min(_MAX_BLOCK_VALUES // values_per_seed, max_size), 1).bit_length() - 1)
