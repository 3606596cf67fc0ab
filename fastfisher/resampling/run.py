"""Running a plan: choosing a fitter, cutting the work up, threads, repairs and progress."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from ..kernels.jit import Array
from ..parallel import run_all, run_in_waves, split, thread_count
from .fitter import FitFolds, FoldFitter, UnsuitableDataError, Workload
from .held_out import TEST_ROWS, VIEWS, Assembly, HeldOut
from .plan import Outputs, Plan
from .progress import Progress

_CHUNK_NANOSECONDS = 2e7  # Short enough for Ctrl-C, long enough to hide Python's share.
_CHUNK_CELLS = 2**19  # Of results, and of a chunk's copies of its views: they stay in cache.
_CHUNKS_A_WAVE = 8  # For each thread.

Reduce = Callable[[Plan, HeldOut], Any]


class Piece(NamedTuple):
    """What `reduce` made of some views in some rounds."""

    views: slice
    rounds: slice
    value: Any


def run(
    fitters: Sequence[FoldFitter], plan: Plan, reduce: Reduce, nested: bool = False
) -> list[Piece]:
    """Do the plan with the cheapest of `fitters`, leaving what it cannot do to the next.

    `reduce` is given whole rounds. A run that is `nested` in a fitter shows no progress, and leaves
    its fitters unfinished. The chunks do not depend on the number of threads.
    """
    with closing(Progress(None if nested else plan.n_fits)) as progress:
        found = list(pieces(fitters, plan, reduce, progress))
    for fitter in () if nested else fitters:
        fitter.finish()
    return found


def pieces(
    fitters: Sequence[FoldFitter], plan: Plan, reduce: Reduce, progress: Progress
) -> Iterator[Piece]:
    """`run` as one part of a longer job, which shows the progress and finishes the fitters."""
    return _Run(fitters, plan, reduce, progress).pieces()


def held_out(fitters: Sequence[FoldFitter], plan: Plan, nested: bool = False) -> HeldOut:
    """The results of a plan that has no permutations."""
    by_round: dict[int, list[HeldOut]] = {}
    for piece in run(fitters, plan, lambda _, results: results, nested):
        by_round.setdefault(piece.rounds.start, []).append(piece.value)
    return HeldOut.joined([HeldOut.joined(row, VIEWS) for row in by_round.values()], TEST_ROWS)


def choose(fitters: Sequence[FoldFitter], plan: Plan) -> tuple[FoldFitter, Workload]:
    offers = [
        (fitter, workload)
        for fitter in fitters
        if (plan.scorer is None or fitter.has_estimators) and (workload := fitter.workload(plan))
    ]
    if not offers:
        raise LookupError(f"None of the {len(fitters)} fitters that are left can do this plan.")
    return min(offers, key=lambda offer: offer[1].overhead + plan.n_fits * offer[1].nanoseconds)


class _Run:
    def __init__(
        self, fitters: Sequence[FoldFitter], plan: Plan, reduce: Reduce, progress: Progress
    ) -> None:
        self.plan, self.reduce, self.progress = plan, reduce, progress
        self.fitter, self.workload = choose(fitters, plan)
        self.spares = [fitter for fitter in fitters if fitter is not self.fitter]
        n_classes = len(plan.classes)
        row_cells = self.fitter.n_candidates * plan.n_tested * n_classes
        fold_cells = row_cells * len(plan.folds.tests) / len(plan.folds)
        if self.workload.shares_rounds and plan.outputs == Outputs.PREDICTIONS:
            fold_cells /= 8  # It makes no scores, and a prediction is one byte.
        if plan.folds.trains is not None:
            fold_cells += plan.folds.n_train
        self.most_folds = max(
            int(min(_CHUNK_NANOSECONDS / self.workload.nanoseconds, _CHUNK_CELLS / fold_cells)),
            self.workload.least_folds,
        )
        # Each chunk costs Python's time, so only a quarter of a fit's counts towards more.
        self.to_share = self.workload.nanoseconds / 4 if self.workload.threaded else 0.0

    def pieces(self) -> Iterator[Piece]:
        plan = self.plan
        n_folds = len(plan.folds) // len(plan.labels)
        fits_a_chunk = n_folds <= self.most_folds or self.workload.shares_rounds
        if self.workload.batched and fits_a_chunk and plan.n_fits > n_folds:
            yield from self._in_batches(n_folds)
            return
        for r in range(plan.n_rounds):
            one_round = plan.in_rounds(r, r + 1)
            for v in range(len(plan.views)):
                part = one_round.in_views(slice(v, v + 1))
                value = self.reduce(part, self._in_chunks_of_folds(part))
                yield Piece(slice(v, v + 1), slice(r, r + 1), value)

    def _map(self, work: Callable[[Any], Any], items: Sequence) -> Iterator:
        if self.workload.threaded:
            return run_in_waves(work, items, _CHUNKS_A_WAVE)
        return map(work, items)

    def _in_batches(self, n_folds: int) -> Iterator[Piece]:
        """Chunks of several views and rounds, each with all its folds."""
        plan, n_views = self.plan, len(self.plan.views)
        most = self.most_folds // n_folds
        nanoseconds = n_folds * self.to_share
        if not self.workload.shares_rounds:
            round_spans = split(plan.n_rounds, max(most // n_views, min(most, 8)), nanoseconds)
        else:
            most_rounds = max(min(max(most, 128), 2 * _CHUNK_CELLS // plan.folds.n), 8)
            round_spans = split(plan.n_rounds, most_rounds, nanoseconds / 50 * (n_views == 1))
        most_views = most // round_spans[0][1]
        if n_views > 1:
            most_views = min(most_views, _CHUNK_CELLS // (2 * plan.folds.n * plan.views.width))
        view_spans = split(n_views, max(most_views, 1), nanoseconds)

        def do(job: tuple[slice, slice, Plan]) -> Piece:
            views, rounds, drawn = job
            part = drawn.in_views(views)
            results = self._fit(part, self._start(part), (0, len(part.folds)))
            return Piece(views, rounds, self.reduce(part, results))

        may_thread = plan.permutations is not None and plan.permutations.is_thread_safe
        wave = (1 if self.workload.shares_rounds else _CHUNKS_A_WAVE) * thread_count()
        for first in range(0, len(round_spans), wave):  # Only so many rounds are held at once.
            spans = round_spans[first : first + wave]
            drawn = (run_all if may_thread else map)(lambda span: plan.in_rounds(*span), spans)
            jobs = [
                (slice(*views), slice(*rounds), part)
                for rounds, part in zip(spans, drawn, strict=True)
                for views in view_spans
            ]
            for piece in self._map(do, jobs):
                n_rounds = piece.rounds.stop - piece.rounds.start
                self.progress.advance((piece.views.stop - piece.views.start) * n_rounds * n_folds)
                yield piece

    def _in_chunks_of_folds(self, plan: Plan) -> HeldOut:
        """One view in one round."""
        fit_folds, n_folds, spans = self._start(plan), len(plan.folds), []
        if fit_folds is not None and n_folds > self.workload.least_folds:
            spans = split(n_folds, self.most_folds, self.to_share)
        if len(spans) <= 1:
            results = self._fit(plan, fit_folds, (0, n_folds))
            self.progress.advance(n_folds)
            return results
        assembly = Assembly(len(plan.folds.tests))

        def do(span: tuple[int, int]) -> int:
            assembly.add(plan.folds.starts[span[0]], self._fit(plan, fit_folds, span))
            return span[1] - span[0]

        for count in self._map(do, spans):
            self.progress.advance(count)
        return HeldOut(*assembly.fields)

    def _start(self, plan: Plan) -> FitFolds | None:
        try:
            return self.fitter.start(plan)
        except UnsuitableDataError:
            return None

    def _fit(self, plan: Plan, fit_folds: FitFolds | None, span: tuple[int, int]) -> HeldOut:
        if fit_folds is None:
            return held_out(self.spares, plan, nested=self.progress.total is None)
        results, failed = fit_folds(*span)
        if failed is not None and failed.any():
            self._repair(plan._replace(folds=plan.folds.part(*span)), results, failed)
        return results

    def _repair(self, plan: Plan, results: HeldOut, failed: Array) -> None:
        rounds = plan.folds.rounds
        by_round = np.logical_or.reduceat(failed, rounds[:-1], axis=1)
        for v in np.flatnonzero(by_round.sum(axis=1) > max(len(rounds) / 4, 4)).tolist():
            again = held_out(self.spares, plan.in_views(slice(v, v + 1)), nested=True)
            results.put(v, slice(None), again)  # All at once, since so many rounds failed.
            by_round[v] = False
        for v, r in np.argwhere(by_round).tolist():
            numbers = (rounds[r] + np.flatnonzero(failed[v, rounds[r] : rounds[r + 1]])).tolist()
            part = plan.in_views(slice(v, v + 1)).in_folds(numbers)
            results.put(v, plan.folds.places(numbers), held_out(self.spares, part, nested=True))
