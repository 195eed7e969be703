"""The one gateway that every request to an API passes: match, check, serialise, decide, send."""

from specseek.execute.gateway.callers import Caller, error_for, local_operator, may_approve, role_names, visible_apis
from specseek.execute.gateway.gateway import Gateway
from specseek.execute.gateway.rates import RateCounter
from specseek.execute.gateway.records import BYTES, Decision, Prepared, Reply, SentError
from specseek.execute.gateway.redaction import WITHHELD, is_secret_name
from specseek.execute.gateway.redactor import Redactor
from specseek.execute.gateway.restrictions import config_warnings

__all__ = [
    "BYTES",
    "WITHHELD",
    "Caller",
    "Decision",
    "Gateway",
    "Prepared",
    "RateCounter",
    "Redactor",
    "Reply",
    "SentError",
    "config_warnings",
    "error_for",
    "is_secret_name",
    "local_operator",
    "may_approve",
    "role_names",
    "visible_apis",
]
