from .adding import add_api as add_api
from .adding import withdraw_api as withdraw_api
