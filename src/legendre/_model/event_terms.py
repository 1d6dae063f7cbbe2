"""The terms of a fit that `event_study` takes, for the tables and figures that show them."""

from typing import NamedTuple

from legendre._design.staggered import Cohorts, is_event_term
from legendre._estimators.fit_state import FitState
from legendre._formula.syntax import label
from legendre._formula.terms import Term


class EventTerm(NamedTuple):
    """A term of i() or sunab()."""

    name: str
    """The term as `event_study` takes it."""
    term: Term
    variable: str
    """The variable that holds the periods."""
    staggered: bool
    """Whether it is sunab(), whose periods count from each unit's treatment."""
    evident: bool
    """Whether it is plainly an event study, and not just the dummies of a category.

    For i(), that takes numbers or dates with a reference, and a multiplier or absorbed effects.
    """


def event_terms(fit: FitState) -> list[EventTerm]:
    formula, coding, found = fit.encoder.formula, fit.encoder.coding, []
    if formula is None or coding is None:
        return []
    for term in formula.terms:
        categories = [v for v in term if v in fit.encoder.categories]
        if len(categories) != 1 or any(coding.widths.get(v) for v in term):
            continue
        name, category = formula.term_label(term), fit.encoder.categories[categories[0]]
        if isinstance(category, Cohorts):
            found.append(
                EventTerm(name, term, label(category.period), staggered=True, evident=True)
            )
        elif is_event_term(formula.variables[categories[0]]):
            timed = category.type.kind in ("number", "date") and not category.type.value_labels
            evident = bool(timed and category.omitted and (len(term) > 1 or fit.effects))
            found.append(EventTerm(name, term, category.name, staggered=False, evident=evident))
    return found


def studied_terms(fit: FitState, *, asked: bool = False) -> list[str]:
    """The terms that are plainly event studies; or if one is `asked` for, any that can be."""
    terms = event_terms(fit)
    return [t.name for t in terms if t.evident] or [t.name for t in terms if asked]
