"""Filling the HTML templates. A page may run only the scripts that ship with it, and may fetch nothing."""

import base64
import gzip
import hashlib
import importlib.util
import re
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from bustle import __version__

GENERATOR = '<meta name="generator" content="Bustle'
_SCRIPTS = ("dom", "tables", "clips", "plots", "main")
_WITH_INTERVAL = re.compile(r"([\d.]+) \((\d+)–(\d+)\)")


def packed(content: bytes) -> str:
    """Compressed, and in letters that mean nothing to HTML."""
    return base64.b64encode(gzip.compress(content, 5, mtime=0)).decode()


def _permit(script: bytes) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script).digest()).decode()}'"


def _plotly_source() -> bytes:
    package = importlib.util.find_spec("plotly")
    if not package or not package.origin:
        return b""
    return (Path(package.origin).parent / "package_data" / "plotly.min.js").read_bytes()


@cache
def plotly_js() -> tuple[str, str] | None:
    """The packed library and its permit. None where Plotly is not installed."""
    return (packed(script), _permit(script)) if (script := _plotly_source()) else None


@cache
def _opening() -> bytes:
    """A page's first lines, up to the end of its security policy."""
    library = ("", _permit(script)) if (script := _plotly_source()) else None
    return render("policy.html", library=library).encode()


def has_foreign_policy(page: Path) -> bool:
    """Whether that page might run other scripts than ours."""
    if not page.is_file():
        return False
    with page.open("rb") as file:
        return file.read(len(_opening())) != _opening()


def _asset(name: str) -> str:
    return (resources.files("bustle.report.html") / "assets" / name).read_text(encoding="utf-8")


def _interval(cell: str) -> tuple[float, ...] | None:
    found = _WITH_INTERVAL.fullmatch(cell)
    return tuple(min(float(number), 100) for number in found.groups()) if found and cell.count(".") == 1 else None


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bustle.report.html"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    script = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    environment.filters |= {"base64": lambda content: base64.b64encode(content).decode(), "interval": _interval}
    environment.globals |= {
        "version": __version__,
        "style": Markup(_asset("page.css")),
        "script": Markup(script),
        "script_permit": _permit(script.encode()),
    }
    return environment


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)
