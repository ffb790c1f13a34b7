"""A page that is one file, with no script or style from anywhere else."""

import base64
import hashlib
from importlib import resources

import jinja2


def page_environment() -> jinja2.Environment:
    """Return an environment that escapes all text. A page may add its own filters."""
    return jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True)


def load_page(environment: jinja2.Environment, package: str, name: str) -> jinja2.Template:
    """Load a template from a package's page_parts, with its `style`, its `script`, and the hash that lets that run."""

    def read(suffix: str) -> str:
        return (resources.files(package) / "page_parts" / f"{name}.{suffix}").read_text(encoding="utf-8")

    script = read("js")
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    parts = {"style": read("css"), "script": script, "script_hash": script_hash}
    return environment.from_string(read("html.jinja"), globals=parts)
