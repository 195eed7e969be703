from .executor import Executor as Executor
from .recipes import load_recipes as load_recipes
from .recipes import read_recipe as read_recipe
from .recipes import recipe_folder as recipe_folder
from .recipes import start_recipe as start_recipe
