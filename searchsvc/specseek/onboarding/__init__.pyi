from .adding import add_api as add_api
from .removing import withdraw_api as withdraw_api
