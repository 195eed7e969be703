from .harness import evaluate as evaluate
from .indexes import index_specs as index_specs
from .rendering import as_markdown as as_markdown
from .rendering import writer_for as writer_for
from .report import compare as compare
from .report import failures as failures
from .report import read_minimums as read_minimums
from .report import read_report as read_report
