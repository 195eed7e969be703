from .callers import Caller as Caller
from .callers import error_for as error_for
from .callers import holder_of as holder_of
from .callers import local_operator as local_operator
from .callers import may_approve as may_approve
from .callers import role_names as role_names
from .callers import role_of as role_of
from .callers import visible_apis as visible_apis
