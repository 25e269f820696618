"""Results as HTML: a page that needs no other file, and a fragment for notebooks."""

import base64
import functools
import json
from collections.abc import Sequence
from pathlib import Path

import jinja2

from ..results import (
    Records,
)
from .method import method, settings_by_optimizer
from .plots import Picture
from .tables import tables


def page(records: Records, pictures: Sequence[Picture]) -> str:
    return _template("report.html").render(
        config=records.config,
        versions=records.versions,
        tables=tables(records, full=len(records.config["optimizers"]) > 1),
        pictures=pictures,
        method=method(records),
        settings=settings_by_optimizer(records),
    )


def fragment(records: Records, pictures: Sequence[Picture]) -> str:
    return _template("findings.html").render(tables=tables(records), pictures=pictures)


@functools.cache
def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    environment.filters["json"] = functools.partial(json.dumps, ensure_ascii=False)
    return environment.get_template(name)
