"""How well a spec serves agents, and whether the live API keeps to it."""

from specseek.health.live import Drift, LiveCheck, Unreached, check_live
from specseek.health.score import Health, Problem, assess

__all__ = ["Drift", "Health", "LiveCheck", "Problem", "Unreached", "assess", "check_live"]
