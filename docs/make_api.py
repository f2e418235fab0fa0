"""Rewrite the marked parts of api.md from the docstrings: ``python docs/make_api.py``.

A part runs from ``<!-- from docstrings: fit Model -->`` to ``<!-- end -->``. The name ``*`` stands
for every public name that no part lists.
"""

import inspect
import re
import textwrap
from annotationlib import Format, get_annotations
from collections.abc import Iterator
from dataclasses import is_dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import logreg_fast as lf

PAGE = Path(__file__).with_name("api.md")
PART = re.compile(r"^(<!-- from docstrings: (.*?) -->\n).*?^(<!-- end -->)", re.M | re.S)
ENTRY = re.compile(r"^    (\w+(?:, \w+)*): (.*(?:\n        .*)*)", re.M)
WIDTH = 100

PUBLIC = {name: getattr(lf, name) for name in dir(lf) if not name.startswith("_")}
PUBLIC |= {f"plot.{name}": getattr(lf.plot, name) for name in lf.plot.__all__}


def regenerated(page: str) -> str:
    listed = {name for part in PART.finditer(page) for name in part[2].split()}
    others = " ".join(name for name in PUBLIC if name not in listed)

    def fill(part: re.Match[str]) -> str:
        blocks = [block for name in part[2].replace("*", others).split() for block in section(name)]
        return "\n".join([part[1], *(f"{block}\n" for block in blocks), part[3]])

    return PART.sub(fill, page)


def section(name: str) -> Iterator[str]:
    value = PUBLIC[name]
    yield f"### {name}" if "." in name or is_warning(value) else f"## {name}"
    if is_called_by_users(value):
        yield f"```py\n{wrapped(f'lf.{name}', parameters(value))}\n```"
    if inspect.isfunction(value) and (result := returned(value)) in PUBLIC:
        yield f"Returns: [`{result}`](#{result.lower()})"
    attributes, methods = members(value) if inspect.isclass(value) else ({}, {})
    for paragraph in (inspect.getdoc(value) or "").split("\n\n"):
        if paragraph.startswith("Args:"):
            yield table("Argument", entries(paragraph))
        elif paragraph.startswith("Attributes:"):
            own = entries(paragraph)
            named = ", ".join(own).split(", ")
            attributes = own | {key: text for key, text in attributes.items() if key not in named}
        else:
            yield f"```pycon\n{paragraph}\n```" if paragraph.startswith(">>>") else paragraph
    if attributes:
        yield table("Attribute", attributes)
    if methods:
        yield table("Method", methods)


def is_warning(value: Any) -> bool:
    return inspect.isclass(value) and issubclass(value, Warning)


def is_called_by_users(value: Any) -> bool:
    is_result = is_dataclass(value) or (inspect.isclass(value) and issubclass(value, lf.Table))
    return callable(value) and not (is_result or is_warning(value) or hasattr(value, "_fields"))


def parameters(function: Any) -> list[str]:
    given = inspect.signature(function, annotation_format=Format.STRING).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in given if p.name != "self"]
    text = str(inspect.Signature(bare))
    return text[1:-1].replace("'", '"').split(", ")


def returned(function: Any) -> str:
    return get_annotations(function, format=Format.STRING)["return"]


def wrapped(name: str, arguments: list[str]) -> str:
    indent = " " * (len(name) + 1)
    call = f"{name}({', '.join(arguments)})"
    return textwrap.fill(call, WIDTH, subsequent_indent=indent, break_on_hyphens=False)


def entries(paragraph: str) -> dict[str, str]:
    """The names and meanings in a section such as ``Args:``."""
    return dict(ENTRY.findall(paragraph))


def members(kind: type) -> tuple[dict[str, str], dict[str, str]]:
    """The docstrings of the properties, and of the methods, that this package gives a class."""
    properties, methods = {}, {}
    ours = [base for base in kind.__mro__ if base.__module__.startswith(lf.__name__)]
    for base in reversed(ours):
        for name, member in vars(base).items():
            if name.startswith("_") or not member.__doc__:
                continue
            if isinstance(member, property | cached_property):
                properties[name] = member.__doc__
            elif inspect.isfunction(member) and member.__module__.startswith(lf.__name__):
                methods[name] = f"{name}({', '.join(parameters(member))})", member.__doc__
    return properties, dict(methods.values())


def table(heading: str, rows: dict[str, str]) -> str:
    lines = [f"| {heading} | Meaning |", "|---|---|"]
    for names, text in rows.items():
        code = names if "(" in names else names.replace(", ", "`, `")
        lines.append(f"| `{code}` | {' '.join(text.split()).replace('|', r'\|')} |")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(regenerated(PAGE.read_text(encoding="utf-8")), encoding="utf-8", newline="\n")
