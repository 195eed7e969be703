from .child import Call as Call
from .child import Child as Child
from .child import Ending as Ending
from .child import unreadable as unreadable
from .pool import ChildPool as ChildPool
