from .pool import SandboxPool as SandboxPool
from .process import Ending as Ending
from .process import HostCall as HostCall
from .process import Sandbox as Sandbox
from .process import unreadable as unreadable
