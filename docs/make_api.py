"""Write docs/api/ from the docstrings and each package's ``__all__``: python docs/make_api.py"""

import importlib
import inspect
import pkgutil
import re
import textwrap
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import optinfer

FOLDER = Path(__file__).parent / "api"
NOTICE = "<!-- Written by docs/make_api.py from the docstrings. Edit those, not this page. -->"
LIST_SECTIONS = {"Parameters", "Attributes", "Returns", "Yields", "Raises", "Warns", "See Also"}


def to_markdown(docstring: str) -> str:
    """Turn NumPy-style sections into lists and doctests into code blocks."""
    opening, *sections = re.split(r"^(\w[\w ]*)\n-{3,}\n", docstring, flags=re.MULTILINE)
    parts = [opening.strip()]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title in LIST_SECTIONS:
            body = "\n".join(map(list_item, re.split(r"\n+(?=\S)", body.strip())))
        parts += [f"**{title}**", body.strip("\n")]
    text = "\n\n".join(parts).replace("``", "`")
    return re.sub(r"^>>> .*(\n.+)*", "```pycon\n\\g<0>\n```", text, flags=re.MULTILINE)


def list_item(entry: str) -> str:
    head, _, description = entry.partition("\n")
    name, _, kind = head.partition(" : ")
    item = f"- `{name}`" + (f" ({kind})" if kind else "")
    description = textwrap.indent(textwrap.dedent(description), "  ").strip()
    return f"{item}: {description}" if description else item


class Verbatim(str):
    def __repr__(self) -> str:
        return str(self)


def signature(function: Any) -> str:
    """Return the arguments without annotations, and defaults without memory addresses."""
    parameters = []
    for parameter in inspect.signature(function).parameters.values():
        default = parameter.default
        if default is not parameter.empty and " at 0x" in repr(default):
            default = Verbatim(getattr(default, "__name__", "..."))
        if parameter.name != "self" and not parameter.name.startswith("_"):
            parameters.append(parameter.replace(annotation=parameter.empty, default=default))
    return str(inspect.Signature(parameters))


def members(cls: type) -> Iterator[str]:
    """Describe the documented methods and properties that optinfer itself defines."""
    for name in dir(cls):
        member = inspect.getattr_static(cls, name)
        is_property = isinstance(member, property | cached_property)
        function = getattr(member, "fget", None) or getattr(member, "func", None) or member
        ours = str(getattr(function, "__module__", "")).startswith("optinfer")
        public = not name.startswith("_") or name == "__call__"
        if ours and public and inspect.isroutine(function) and function.__doc__:
            call = "" if is_property else signature(getattr(cls, name))
            yield f"### `{cls.__name__}.{name}{call}`"
            yield to_markdown(inspect.cleandoc(function.__doc__))


def describe(package: str, name: str, item: Any) -> Iterator[str]:
    yield f"## {name}"
    if not (inspect.isclass(item) or inspect.isroutine(item)):
        yield summary(item) if inspect.ismodule(item) else f"A `{type(item).__name__}`."
        return
    if not (inspect.isclass(item) and issubclass(item, BaseException)):
        call = textwrap.fill(f"{package}.{name}{signature(item)}", 100, subsequent_indent="    ")
        yield f"```python\n{call}\n```"
    # A dataclass without a docstring is given its signature as one.
    if item.__doc__ and not item.__doc__.startswith(f"{name}("):
        yield to_markdown(inspect.cleandoc(item.__doc__))
    if inspect.isclass(item):
        yield from members(item)


def summary(item: Any) -> str:
    return " ".join((item.__doc__ or "").partition("\n\n")[0].split())


def pages() -> dict[str, str]:
    """Return the text of each page, by file name."""
    texts, index = {}, ["| package | what it holds |", "|---|---|"]
    for package in sorted(found.name for found in pkgutil.iter_modules(optinfer.__path__)):
        module = None if package[0] == "_" else importlib.import_module(f"optinfer.{package}")
        if not (names := sorted(getattr(module, "__all__", ()), key=str.lower)):
            continue
        index.append(f"| [`{package}`]({package}.md) | {summary(module)} |")
        parts = [NOTICE, f"# optinfer.{package}", to_markdown(inspect.getdoc(module) or "")]
        parts.append(", ".join(f"[{name}](#{name.lower()})" for name in names))
        for name in names:
            parts += describe(package, name, getattr(module, name))
        texts[f"{package}.md"] = "\n\n".join(parts) + "\n"
    texts["README.md"] = "\n\n".join([NOTICE, "# API reference", "\n".join(index)]) + "\n"
    return texts


if __name__ == "__main__":
    current = pages()
    FOLDER.mkdir(exist_ok=True)
    for page in FOLDER.glob("*.md"):
        page.unlink()
    for file_name, text in current.items():
        (FOLDER / file_name).write_text(text, "utf-8")
