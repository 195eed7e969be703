from .executor import Executor as Executor
from .recipes import Recipe as Recipe
from .recipes import load_recipes as load_recipes
from .recipes import read_recipe as read_recipe
from .recipes import recipe_folder as recipe_folder
