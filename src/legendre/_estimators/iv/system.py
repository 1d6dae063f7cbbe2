"""The equations of a model with instruments. All are made from one pass over all their columns."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from legendre._design.coding import Product
from legendre._design.formula_encoder import FormulaEncoder
from legendre._formula.parser import parse
from legendre._formula.syntax import Chain, Multiplier, Node, is_call
from legendre._formula.terms import restored
from legendre._frames.frame import Equation
from legendre._kernels.double_double import Integers
from legendre._locks import cached_property
from legendre._problem.derived import regression
from legendre._problem.gram import RESPONSE
from legendre._problem.problem import Problem
from legendre.errors import ModelError

_Identity = frozenset[tuple[str, int]]
"""A column in any formula: the text of each variable, with its level or basis column."""


@dataclass(frozen=True, eq=False)
class System:
    """The `joint` equation, whose columns are the exogenous, the endogenous and the instruments."""

    joint: Equation
    encoder: FormulaEncoder
    problem: Problem
    exogenous: Integers
    endogenous: Integers
    instruments: Integers

    @staticmethod
    def of(joint: Equation) -> System:
        encoder, problem = joint.encoder, joint.problem
        assert isinstance(encoder, FormulaEncoder)
        assert problem is not None
        formula, columns = encoder.formula, encoder.coding.columns(joint.design.levels)
        roles = (
            np.flatnonzero([term in terms for term, *_ in columns])
            for terms in map(set, (formula.exogenous, formula.endogenous, formula.instruments))
        )
        return System(joint, encoder, problem, *roles)

    @property
    def regressors(self) -> Integers:
        return np.append(self.exogenous, self.endogenous)

    @property
    def predetermined(self) -> Integers:
        """All columns that are uncorrelated with the noise: the regressors of a first stage."""
        return np.append(self.exogenous, self.instruments)

    def structural(self) -> Equation:
        """The equation that is estimated."""
        encoder = replace(self.encoder, formula=self.encoder.formula.structural())
        return self._equation(encoder, RESPONSE)[0]

    def first_stage(self, column: int) -> tuple[Equation, Integers]:
        """The regression of an endogenous column, and the place of each of its columns in `joint`.

        It has an ordinary formula of its own, so that its fit predicts and saves like any other.
        """
        formula = self.encoder.formula
        before, instruments = parse(formula.text)[1].children
        predictors, *absorbed, _ = before.children
        signed = isinstance(instruments, Chain) and "-" in instruments.operators
        right = f"({instruments.text})" if signed else instruments.text
        right = right if predictors.text == "1" else f"{predictors.text} + {right}"
        right = " | ".join([right, *(part.text for part in absorbed)])
        own = restored(f"{self._expression(column)} ~ {right}", formula.dot)
        return self._equation(self.encoder.with_formula(own), column)

    def _equation(self, encoder: FormulaEncoder, response: int) -> tuple[Equation, Integers]:
        joint, variables = self.joint, self.encoder.formula.variables
        texts = (variables[v].text for v in self.encoder.categories)
        levels = dict(zip(texts, joint.design.levels, strict=True))
        own = encoder.formula.variables
        design = encoder.design(tuple(levels[own[v].text] for v in encoder.categories))
        wanted = [_identity(own, chosen) for _, chosen, _ in encoder.coding.columns(design.levels)]
        if not all(column in self._places for column in wanted):
            raise ModelError(
                "the categories would be coded differently in the two stages; keep the intercept, "
                "and the main effects of each interaction"
            )
        columns = np.array([self._places[column] for column in wanted], dtype=np.int64)
        absorption = joint.absorption and joint.absorption.regression(columns, response)
        problem = absorption.problem if absorption else regression(self.problem, columns, response)
        return Equation(encoder, design, joint.tally, problem, absorption), columns

    @cached_property
    def _chosen(self) -> list[Product]:
        return [chosen for _, chosen, _ in self.encoder.coding.columns(self.joint.design.levels)]

    @cached_property
    def _places(self) -> dict[_Identity, int]:
        variables = self.encoder.formula.variables
        return {_identity(variables, chosen): j for j, chosen in enumerate(self._chosen)}

    def _expression(self, column: int) -> str:
        """A column as the response of a formula."""
        formula, chosen = self.encoder.formula, self._chosen[column]
        factors = [self._factor(v, k) for v, k in chosen]
        others = {v for term in formula.exogenous + formula.instruments for v in term}
        (first, _), *more = chosen
        alone = not (more or first in others or factors[0].startswith("("))
        return factors[0] if alone else f"I({' * '.join(factors)})"

    def _factor(self, variable: int, index: int) -> str:
        """A number, a column of a basis or the dummy of a level, as an expression."""
        encoder, node = self.encoder, self.encoder.formula.variables[variable]
        if is_call(node, "sunab"):
            node.span.refuse("sunab() cannot be endogenous")
        if category := encoder.categories.get(variable):
            level = self.joint.design.levels[list(encoder.categories).index(variable)][index]
            quote = "'" if '"' in level else '"'
            return f"({_operand(category.source)} == {quote}{level}{quote})"
        if encoder.coding.widths[variable]:
            return f"{node.text}[{index + 1}]"
        return _operand(node.operands[0] if isinstance(node, Multiplier) else node)


def _identity(variables: tuple[Node, ...], chosen: Product) -> _Identity:
    return frozenset((variables[v].text, k) for v, k in chosen)


def _operand(node: Node) -> str:
    return f"({node.text})" if isinstance(node, Chain) else node.text
