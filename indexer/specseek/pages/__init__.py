"""The frame of the self-contained HTML reports."""

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

__all__ = ["render_page"]


def render_page(package: str, template: str, /, **context: object) -> str:
    """The template is one of `package`, and extends `base.html`. Every value is escaped, so that text stays text."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader(__name__)]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(context)
