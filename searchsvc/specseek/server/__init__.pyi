from .clients import client_setups as client_setups
from .process import service_process as service_process
from .service import Service as Service
from .tools.stdio import serve_stdio as serve_stdio
from .web import serve as serve
