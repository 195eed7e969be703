"""The one gateway that every request to an API passes: match, check, serialise, decide, send."""

from specseek.execute.gateway.callers import Caller, may_approve, role_names, visible_apis
from specseek.execute.gateway.rates import RateCounter

__all__ = ["Caller", "RateCounter", "may_approve", "role_names", "visible_apis"]
