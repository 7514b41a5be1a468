"""HTML, from templates that escape whatever they are given."""

import functools
from typing import Any

from covering_core.support.messages import percent, rounded


def render(template: str, **values: Any) -> str:
    """A template of ``covering_core/templates``, filled in."""
    return str(_environment().get_template(template).render(values))


@functools.cache
def _environment() -> Any:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("covering_core"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": percent, "rounded": rounded, "count_of": "{:,}".format}
    return environment
