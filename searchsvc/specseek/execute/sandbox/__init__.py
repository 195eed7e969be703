"""A JavaScript engine that can do nothing but talk to the host, in a process of its own for each run."""

from specseek.execute.sandbox.child import Call, Child, Ending, Turn
from specseek.execute.sandbox.pool import ChildPool

__all__ = ["Call", "Child", "ChildPool", "Ending", "Turn"]
