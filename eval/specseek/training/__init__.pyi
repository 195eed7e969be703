from .adapter import AdapterSettings as AdapterSettings
from .corpus import spanning_tasks as spanning_tasks
from .corpus import training_apis as training_apis
from .effects.pipeline import train_effects as train_effects
from .pipeline import train_adapter as train_adapter
from .pipeline import train_ranker as train_ranker
