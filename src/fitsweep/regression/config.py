"""The user's settings for a table's model, and the thresholds of the fitting procedure."""

from dataclasses import dataclass, field
from typing import Literal, get_args

from fitsweep.core.errors import InputError, suggest_names
from fitsweep.families.polynomial.form import PolynomialForm

FamilyName = Literal["auto", "polynomial", "spline", "kernel", "curve"]
OutlierPolicy = Literal["exclude", "include"]


@dataclass(frozen=True)
class Thresholds:
    """Every statistical threshold of the table's model. docs/best-model.md has them as a table."""

    # Model selection
    # The complexity penalty, per unit of log(sample size * target variance / MSE).
    penalty_per_log: float = 0.36
    # The lower bound of that penalty, as a deviance.
    min_penalty: float = 1.5
    # The share of the MSE that a unit of complexity must save on any number of rows.
    min_relative_gain: float = 0.005
    # The complexity of degrees 0 to 3, and of any higher one, which diverges beyond the data.
    degree_complexities: tuple[float, ...] = (-0.5, 0.0, 2.0, 5.0, 30.0)
    # The complexity that degree 2 or more adds with several features.
    interaction_complexity: float = 2.0
    # The complexity of the stack.
    stack_complexity: float = 5.0
    # The number of parameters that the stack counts as, in its residual degrees of freedom.
    stack_dof: float = 3.0
    # The complexity that logs add.
    log_complexity: float = 2.5
    # The complexity that a log target adds, unless the noise is multiplicative.
    log_target_complexity: float = 5.0
    # The deviance by which log-normal errors must beat normal ones to count as multiplicative.
    multiplicative_noise_deviance: float = 4.0
    # The ratio of maximum to minimum from which a log is tried.
    min_log_range_ratio: float = 2.0
    # The same for a feature whose log is taken together with the others'.
    min_log_feature_ratio: float = 1.25
    # The significance level, over all features, at which a spline gets more knots.
    basis_check_significance: float = 1e-3
    # The prior sample size with which stacking weights shrink towards inverse-MSE weights.
    stacking_prior_sample_size: float = 30.0
    # A base estimator of lower weight is dropped from the stack.
    min_stacking_weight: float = 0.03
    # The effective sample size from which a stack is tried.
    min_stack_sample_size: int = 6
    # The number of missing values from which a feature gets a missingness indicator.
    min_indicator_rows: int = 3

    # Estimated weights
    # The ratio of the 95th to the 5th percentile of the noise SD from which weights are tried.
    min_weighting_sd_ratio: float = 3.0
    # The share of the weighted MSE that they must save.
    min_weighting_gain: float = 0.1
    # They may raise the unweighted sum of squared errors by that of this many average rows.
    weighting_tolerance_rows: float = 12.0
    # The complexity up to which they may select a more complex model than before.
    max_weighted_complexity: float = 5.0

    # Outliers
    # The false discovery rate of the tail test.
    outlier_false_discovery_rate: float = 0.03
    # The significance level, over all rows, that an outlier must also reach under Student's t.
    outlier_t_significance: float = 0.01
    # The largest share of the rows that the tail test may flag.
    max_outlier_fraction: float = 0.2
    # The prior mean of the Pareto tail index, and the prior's sample size.
    tail_index_prior: tuple[float, float] = (0.33, 8.0)
    # The robust z-score beyond which a row is left out of the robust fit.
    trimming_cutoff: float = 3.0
    # The least noise SD, as a share of the target's robust SD.
    min_relative_noise: float = 3e-3
    # The BIC difference from the best within which a model of the rows is plausible.
    plausible_bic_difference: float = 6.0
    # The significance level at which adjacent large residuals count as structure.
    cluster_significance: float = 0.05
    # The ratio within which two adjacent residuals count as similar.
    cluster_size_ratio: float = 4.0
    # The ratio of a feature's quartiles from which remote values are sought in its log.
    min_log_quartile_ratio: float = 10.0
    # A feature whose log steps are within this ratio of their median is a dilution series.
    max_log_step_ratio: float = 2.5
    # The ratio of two slopes from which a trend counts as levelling off or steepening.
    curvature_slope_ratio: float = 1.4
    # The share of a column's remote values that, if contradicted, marks all of them as wrong.
    wrong_column_fraction: float = 0.3
    # The share of the rows from which the commonest target value is a point mass.
    point_mass_fraction: float = 0.25

    # Replicates
    # The number of distinct values that a feature of the design points needs.
    min_design_levels: int = 6
    # The deviance that a shared error must save: the 1% level of the restricted likelihood ratio.
    shared_error_deviance: float = 5.4
    # The deviance that a smooth curve through the design points must save.
    design_curve_deviance: float = 10.0
    # The least correlation between replicates, times the share of the rows that are replicated.
    min_intraclass_correlation: float = 0.3
    # The same for rows that are equal in every feature, in numbers that do not look planned.
    min_unplanned_correlation: float = 0.5
    # The correlation from which a model is selected on the means of the design points.
    min_averaging_correlation: float = 0.8
    # The share of the features' range that clusters of re-measured values may fill.
    max_design_point_volume: float = 0.15
    # The variance of planned replicate counts, at most, as a share of that of geometric counts.
    max_replicate_count_dispersion: float = 0.45

    # Time series
    # The number of distinct times from which a time is detected, and a level or a season is fitted.
    min_time_count: int = 12
    # The deviance that a level must explain.
    level_deviance: float = 5.0
    # The further deviance for a level that decays, which a detrended random walk also seems to do.
    decay_deviance: float = 12.0
    # The deviance that a season must explain, plus twice the log of the number of periods tried.
    season_deviance: float = 8.0
    # The deviance by which a series must beat the best curve, along a time that is no calendar.
    curve_deviance: float = 2.0
    # In intervals between times: the shortest length scale of a curve that counts as smooth.
    min_curve_length_scale: float = 4.0
    # The complexity that a level adds to a trend.
    level_complexity: float = 1.0
    # The complexity of a trend that is curved in other features, but not in the time.
    covariate_curvature_complexity: float = 0.5
    # The degrees of freedom that forecast errors are worth, as those of a fold are correlated.
    max_forecast_dof: float = 20.0
    # The ratio of squared forecast errors to their variance above which the intervals are widened.
    max_forecast_error_ratio: float = 1.8

    # Intervals
    # The residual degrees of freedom from which a variance function is tried, and its cost in them.
    min_variance_function_dof: float = 12.0
    # The log Bayes factor that it needs: in general, and to replace the least-squares interval.
    variance_log_bayes_factor: tuple[float, float] = (1.0, 3.0)
    # The sample size at which empirical quantiles get the same weight as Student's.
    quantile_prior_sample_size: float = 150.0
    # The residual degrees of freedom from which the noise is estimated on complete rows alone.
    min_complete_dof: float = 20.0
    # The ratio of columns to rows from which a stack's errors are scaled by its exact leverages.
    wide_column_ratio: float = 0.5
    # The ratio to the model's MSE up to which a Gaussian process estimates the model's bias.
    max_reference_mse_ratio: float = 3.0
    # In cross-validated RMSEs: how near to 0 or 1 a proportion must come to be bounded there.
    max_bound_distance: float = 10.0


THRESHOLDS = Thresholds()


@dataclass(frozen=True)
class ModelConfig:
    """What the user specifies about a table's model. The rest is selected from the data.

    degrees, alphas, form : for the polynomial family. None is a range that suits the table.
    curve, start, fix, bounds, by, shared : for the curve family, as for `CurveFit`.
    outliers : None excludes outliers from a selected model, and fits them in a specified one.
    """

    family: FamilyName = "auto"
    degrees: tuple[int, ...] | None = None
    alphas: tuple[float, ...] | None = None
    form: PolynomialForm = field(default_factory=PolynomialForm)
    outliers: OutlierPolicy | None = None
    curve: str | None = None
    start: dict[str, float] | None = None
    fix: dict[str, float] | None = None
    bounds: dict[str, tuple[float | None, float | None]] | None = None
    by: str | None = None
    shared: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        for key, choices in (("family", FamilyName), ("outliers", OutlierPolicy)):
            value = getattr(self, key)
            if value not in get_args(choices) and (key, value) != ("outliers", None):
                raise InputError(
                    f"is {value!r}. {suggest_names(str(value), get_args(choices))}", key
                )
        if self.family == "curve" and self.curve is None:
            raise InputError("is not given. Name a curve, such as logistic4.", "curve")
        for key in ("curve", "start", "fix", "bounds", "by", "shared"):
            if self.family != "curve" and getattr(self, key):
                raise InputError(f"is for a curve, but the family is {self.family}.", key)

    @property
    def flexible(self) -> bool:
        """Whether the table is read with its missing values, and with text of many levels."""
        return self.family != "polynomial"

    @property
    def has_fixed_degree(self) -> bool:
        """Whether the user specifies the model, which then gets no estimated weights or level."""
        return not self.flexible and self.degrees is not None and len(self.degrees) == 1

    @property
    def excludes_outliers(self) -> bool:
        is_specified = self.has_fixed_degree or self.family == "curve"
        return not is_specified if self.outliers is None else self.outliers == "exclude"
