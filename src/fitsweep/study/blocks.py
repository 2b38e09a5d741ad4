"""Blocks of seeds: the unit of vectorisation and of parallel work."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any

from fitsweep.core.arrays import Sample
from fitsweep.core.parallel import Outcome, Workers
from fitsweep.sources.source import Draw
from fitsweep.study.plan import Plan

# Receives the number of seeds that were just completed.
ProgressCallback = Callable[[int], None]


@dataclass(frozen=True)
class Block:
    """Consecutive seeds of a plan, with their samples.

    Parameters
    ----------
    plan
        The scenario.
    indices
        The indices into `plan.seeds`.
    draw
        The samples of those seeds.
    """

    plan: Plan
    indices: range
    draw: Draw

    @property
    def seeds(self) -> tuple[int, ...]:
        return self.plan.get_seeds(self.indices)

    @cached_property
    def training(self) -> dict[int, Sample]:
        """The training rows of each size."""
        return {n: self.plan.source.get_training_sample(self.draw, n) for n in self.plan.n_train}

    @cached_property
    def test(self) -> Sample:
        return self.plan.source.get_test_sample(self.draw)

    @cached_property
    def trial_arguments(self) -> list[dict[str, Any]]:
        """The factor levels and setup values of each seed."""
        return list(map(self.plan.source.get_trial_arguments, self.seeds))

    @cached_property
    def trials(self) -> list["Block"]:
        """A block of one seed for each seed."""
        seeds = (slice(offset, offset + 1) for offset in range(len(self.indices)))
        return [
            Block(
                self.plan, self.indices[seed], {name: self.draw[name][seed] for name in self.draw}
            )
            for seed in seeds
        ]


def map_blocks(
    plan: Plan,
    function: Callable[[Block], Outcome],
    workers: Workers,
    draws: Iterable[Draw] | None = None,
    advance: ProgressCallback | None = None,
) -> Iterator[Outcome]:
    """Yield function(block) for each block of a plan, in order.

    Parameters
    ----------
    plan
        The scenario.
    function
        It runs on a worker.
    workers
        Where it runs.
    draws
        The stored samples of each block. By default the workers draw them.
    advance
        Called after each block.
    """
    stored_draws: Iterable[Draw | None] = draws or repeat(None)
    jobs = zip(repeat(function), repeat(plan), plan.blocks, stored_draws)
    operation_count = plan.cost.operation_count * len(plan.seeds)
    holds_gil = bool(plan.metrics) or any(family.holds_gil for family in plan.families.values())
    outcomes = workers.map(_run_block, jobs, operation_count, holds_gil)
    for outcome, indices in zip(outcomes, plan.blocks, strict=True):
        if advance:
            advance(len(indices))
        yield outcome


def _run_block(
    function: Callable[[Block], Outcome], plan: Plan, indices: range, draw: Draw | None
) -> Outcome:
    draw = draw or plan.source.draw(plan.get_seeds(indices), plan.n_train)
    return function(Block(plan, indices, draw))
