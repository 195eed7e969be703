from .phrases import read_phrases as read_phrases
from .queries import Label as Label
from .queries import LabelledQuery as LabelledQuery
from .queries import read_queries as read_queries
from .queries import read_query_files as read_query_files
