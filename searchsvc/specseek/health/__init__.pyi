from .check import CheckOptions as CheckOptions
from .check import run_check as run_check
from .live import check_live as check_live
from .report import as_html as as_html
from .report import as_text as as_text
from .score import assess as assess
