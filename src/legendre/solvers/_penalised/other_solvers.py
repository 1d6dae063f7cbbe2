"""Penalties for the solvers other than the default, which are graded against it as ever.

Ridge is plain least squares with a row added for each column, so any solver can do it. Of the
others, only coordinate descent copes with a kink or a bound.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from legendre._design.block import Block, Origin, ones
from legendre._engine.stream import Stream, Task
from legendre._kernels.compiler import frozen
from legendre._kernels.descent import coordinate_sweeps
from legendre._kernels.double_double import DoubleDouble, Floats
from legendre._kernels.interrupt import BURST
from legendre._problem.moments import Plain
from legendre._problem.penalty import Restraint
from legendre._problem.problem import Problem
from legendre.errors import OptionError
from legendre.solvers._coordinate import CoordinateDescent
from legendre.solvers._default import Default
from legendre.solvers._descent import TOLERANCE, most_steps
from legendre.solvers._iterative import Iterative, given_start
from legendre.solvers._penalised.quadratic import Quadratic, residual_squares
from legendre.solvers._solution import FEW_DIGITS, Solution, Solver, correct_digits
from legendre.solvers._trace import Trace, marks


def require_able(solver: Solver, restraint: Restraint) -> None:
    if not (restraint.linear or isinstance(solver, Default | CoordinateDescent)):
        raise OptionError(
            f"the {solver.name} solver needs a smooth objective, so it cannot hold coefficients at "
            "zero; use the default solver or the coordinate one"
        )


def solved_by(solver: Solver, problem: Problem, quadratic: Quadratic, best: Solution) -> Solution:
    """`best`, with what the solver itself finds in place of its coefficients."""
    restraint, exponents = best.restraint, problem.gram.exponents
    assert restraint is not None
    if restraint.linear:
        found = _ridge(solver, problem, quadratic, restraint)
    else:
        assert isinstance(solver, CoordinateDescent), "require_able refuses the others"
        found = _descended(solver, problem, quadratic, best)
    coef, exact = (s.coef.ldexp(exponents[:-2] - exponents[-1]) for s in (found, best))
    error = np.abs((coef - exact).high) + np.abs(exact.high) * 10.0**-best.digits
    digits = correct_digits(problem, exact.high, error, exact.high == 0)
    warnings = found.warnings
    if not warnings and digits < FEW_DIGITS and solver.name != "sgd":
        stop = "leaves" if found.converged else "stopped short of converging, with"
        warnings = (f"the {solver.name} solver {stop} {digits:g} correct digits; use the default",)
    return replace(
        best,
        solver=solver.name,
        coef=found.coef,
        residual_norm=residual_squares(problem.gram.matrix, coef[None])[0]
        .sqrt()
        .ldexp(exponents[-1]),
        digits=digits,
        warnings=warnings,
        converged=found.converged or not warnings,
        trace=found.trace,
    )


def _ridge(
    solver: Solver, problem: Problem, quadratic: Quadratic, restraint: Restraint
) -> Solution:
    """Solve for the centred columns and the added rows. The intercept follows from the means."""
    assert restraint.alphas is not None
    design, columns, gram = problem.design, quadratic.columns, problem.gram
    exponents, count = gram.exponents, len(columns)
    means = (gram.matrix[-2] / gram.matrix[-2, -2]).ldexp(exponents - exponents[-2])
    means = means * float(design.intercept)
    added = DoubleDouble.zeros(count, count)
    roots = quadratic.strengths(restraint, restraint.alphas)[1][0].sqrt()
    added[np.diag_indices(count)] = roots.ldexp(exponents[columns])
    last = Block((ones(count), added), DoubleDouble.zeros(count), Origin(count, str))

    def centred(block: Block) -> Block:
        dense = ones(block.rows), design.columns(block)[columns] - means[columns, None]
        response = block.target - means[-1]
        return replace(block, dense=dense, response=response, codes=(), levels=(), sparse=None)

    def tasks() -> Iterator[Task[Block]]:
        yield from problem.blocks.map(centred).tasks()
        yield lambda: last, 0.0

    problem.blocks.require_local(f"a penalty with the {solver.name} solver")
    names = tuple(design.names[j] for j in columns)
    plain = replace(design, names=names, terms=names, float32=frozenset()).written_out()
    blocks = Stream(tasks, problem.blocks.threads, problem.blocks.progress)
    if isinstance(solver, Iterative) and solver.start is not None:
        solver = replace(solver, start=given_start(problem, solver)[columns])
    found = solver.solve(Problem.read(Plain(plain), blocks, lambda: True))

    def whole(points: Floats) -> DoubleDouble:
        return quadratic.coefficients(np.ldexp(points, exponents[columns] - exponents[-1]))

    trace = found.trace and replace(found.trace, coef=frozen(whole(found.trace.coef).high))
    return replace(found, coef=whole(found.coef.high[None])[0], trace=trace)


def _descended(
    solver: CoordinateDescent, problem: Problem, quadratic: Quadratic, best: Solution
) -> Solution:
    restraint, exponents = best.restraint, problem.gram.exponents
    assert restraint is not None
    assert restraint.alphas is not None
    shift, width = exponents[:-2] - exponents[-1], len(problem.design)
    l1, l2, least = np.zeros(width), np.zeros(width), np.full(width, -np.inf)
    l1[quadratic.columns], l2[quadratic.columns] = (
        part.high[0] for part in quadratic.strengths(restraint, restraint.alphas)
    )
    least[int(quadratic.intercept) :] = 0.0 if restraint.nonnegative else -np.inf
    matrix = (quadratic.whole if solver.scale else problem.gram.matrix).high
    given = frozen(l1), frozen(l2), frozen(least), frozen(matrix[:-2, :-2]), frozen(matrix[-1, :-2])
    calm = (solver.tolerance or TOLERANCE) * matrix[-1, -1] ** 0.5

    v = np.zeros(width) if solver.start is None else np.ldexp(given_start(problem, solver), shift)
    v, most, step = np.maximum(v, least), most_steps(solver, width), 0
    points, arrived = {0: v.copy()}, False
    while step < most and not arrived:
        mark = min(int(marks()[np.searchsorted(marks(), step, side="right")]), most)
        wanted = min(mark - step, BURST // (width**2 + 20) + 1)
        taken = coordinate_sweeps(*given, v, wanted, calm if solver._stops_on_arrival else -1.0)
        arrived = taken < wanted and solver._stops_on_arrival
        step += taken + 1 if arrived else wanted
        if step == mark or arrived:
            points[step] = v.copy()

    path = DoubleDouble(np.array(list(points.values())))
    if solver.scale:
        path = quadratic.coefficients(path.high[:, quadratic.columns]).ldexp(shift)
    both = DoubleDouble.concatenate([path, best.coef.ldexp(shift)[None]])
    penalties = (abs(both) * (2 * l1) + both * both * l2) @ DoubleDouble(np.ones(width))
    objective = (residual_squares(problem.gram.matrix, both) + penalties).ldexp(2 * exponents[-1])
    excess = np.maximum((objective[:-1] - objective[-1]).high, 0)
    coef = path.ldexp(-shift)
    parts = frozen(np.fromiter(points, np.int64)), frozen(coef.high), frozen(excess)
    trace = Trace(*parts, float(objective[-1]))
    return replace(best, coef=coef[-1], converged=arrived, trace=trace, warnings=())
