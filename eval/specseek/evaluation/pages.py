"""Self-contained HTML pages, from the templates in this package."""

from jinja2 import Environment, PackageLoader, StrictUndefined

_ENVIRONMENT = Environment(
    loader=PackageLoader("specseek.evaluation"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render_page(template: str, **context: object) -> str:
    """Every value is escaped, so that text from a spec or a query stays text."""
    return _ENVIRONMENT.get_template(template).render(context)
