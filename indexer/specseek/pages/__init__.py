"""The shared layout of the self-contained HTML reports."""

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

__all__ = ["render_page"]


def render_page(package: str, template: str, /, **context: object) -> str:
    """Renders a template from `package`, which extends `base.html`. Every value is HTML-escaped."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader(__name__)]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(context)
