"""Python expressions that can be both evaluated and printed.

A remedy's model and its snippet come from the same expressions, so they cannot disagree. No text is
ever parsed, and every literal is printed by `repr`.
"""

import inspect
import keyword
import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

MAX_LINE_LENGTH, INDENT = 88, "    "
_MODULE_ALIASES = {"numpy": "np", "pandas": "pd"}

type Variables = Mapping[str, Any]


class Expression(ABC):
    @abstractmethod
    def evaluate(self, variables: Variables) -> Any: ...

    @abstractmethod
    def format(self) -> str:
        """Return the source on one line."""

    def iter_imports(self) -> Iterator[Symbol]:
        for value in vars(self).values():
            for child in value if isinstance(value, tuple) else [value]:
                if isinstance(child, Expression):
                    yield from child.iter_imports()

    def format_wrapped(self, prefix: str = "", indent: str = "") -> str:
        """Return the source after `indent` and `prefix`, on several lines if it is long."""
        return indent + prefix + self.format()

    def call(self, /, *arguments: object, **keywords: object) -> Call:
        if not all(name.isidentifier() and not keyword.iskeyword(name) for name in keywords):
            keywords = {"**": Dict.from_mapping(keywords)}  # a pipeline's step can have any name
        values = tuple(map(as_expression, [*arguments, *keywords.values()]))
        return Call(self, values, (None,) * len(arguments) + tuple(keywords))

    def get_attribute(self, name: str) -> Attribute:
        return Attribute(self, name)


@dataclass(frozen=True)
class Literal(Expression):
    value: object

    def evaluate(self, variables: Variables) -> Any:
        return self.value.copy() if isinstance(self.value, list) else self.value

    def format(self) -> str:
        text = repr(self.value)
        return text if '"' in text else text.replace("'", '"')

    def format_wrapped(self, prefix: str = "", indent: str = "") -> str:
        if not (isinstance(self.value, str) and "\n" in self.value):
            return super().format_wrapped(prefix, indent)
        lines = (indent + INDENT + Literal(line).format() for line in self.value.splitlines(True))
        return "\n".join([f"{indent}{prefix}(", *lines, f"{indent})"])


@dataclass(frozen=True)
class Variable(Expression):
    name: str

    def evaluate(self, variables: Variables) -> Any:
        return variables[self.name]

    def format(self) -> str:
        return self.name


@dataclass(frozen=True)
class Symbol(Expression):
    """A function or class that the snippet imports."""

    module: str
    name: str

    @classmethod
    def from_object(cls, value: Any) -> Symbol:
        """Return the symbol under its shortest import path."""
        parts = value.__module__.split(".")
        modules = (".".join(parts[:count]) for count in range(1, len(parts) + 1))
        name = value.__name__
        return cls(next(m for m in modules if getattr(sys.modules[m], name, None) is value), name)

    def evaluate(self, variables: Variables) -> Any:
        return resolve_name(f"{self.module}:{self.name}")

    def format(self) -> str:
        alias = _MODULE_ALIASES.get(self.module)
        return f"{alias}.{self.name}" if alias else self.name

    def iter_imports(self) -> Iterator[Symbol]:
        yield self


@dataclass(frozen=True)
class Attribute(Expression):
    owner: Expression
    name: str

    def evaluate(self, variables: Variables) -> Any:
        return getattr(self.owner.evaluate(variables), self.name)

    def format(self) -> str:
        return f"{self.owner.format()}.{self.name}"


@dataclass(frozen=True)
class Item(Expression):
    owner: Expression
    index: int

    def evaluate(self, variables: Variables) -> Any:
        return self.owner.evaluate(variables)[self.index]

    def format(self) -> str:
        return f"{self.owner.format()}[{self.index}]"


class Bracketed(Expression):
    """A list of items between brackets, which is wrapped with one item on each line."""

    @abstractmethod
    def get_brackets(self) -> tuple[str, str]: ...

    @abstractmethod
    def list_items(self) -> list[tuple[str, Expression]]:
        """Return each item with the text that precedes it, such as "alpha="."""

    def format(self) -> str:
        opening, closing = self.get_brackets()
        return opening + ", ".join(key + item.format() for key, item in self.list_items()) + closing

    def format_wrapped(self, prefix: str = "", indent: str = "") -> str:
        if len(line := indent + prefix + self.format()) < MAX_LINE_LENGTH:
            return line
        opening, closing = self.get_brackets()
        lines = (f"{item.format_wrapped(key, indent + INDENT)}," for key, item in self.list_items())
        return "\n".join([indent + prefix + opening, *lines, indent + closing])


@dataclass(frozen=True)
class Tuple(Bracketed):
    """At least two items."""

    items: tuple[Expression, ...]

    def evaluate(self, variables: Variables) -> Any:
        return tuple(item.evaluate(variables) for item in self.items)

    def get_brackets(self) -> tuple[str, str]:
        return "(", ")"

    def list_items(self) -> list[tuple[str, Expression]]:
        return [("", item) for item in self.items]


@dataclass(frozen=True)
class Dict(Bracketed):
    keys: tuple[str, ...]
    values: tuple[Expression, ...]

    @classmethod
    def from_mapping(cls, mapping: Mapping[str, object]) -> Dict:
        return cls(tuple(mapping), tuple(map(as_expression, mapping.values())))

    def evaluate(self, variables: Variables) -> Any:
        return {key: v.evaluate(variables) for key, v in zip(self.keys, self.values, strict=True)}

    def get_brackets(self) -> tuple[str, str]:
        return "{", "}"

    def list_items(self) -> list[tuple[str, Expression]]:
        prefixes = (f"{Literal(key).format()}: " for key in self.keys)
        return list(zip(prefixes, self.values, strict=True))


@dataclass(frozen=True)
class Call(Bracketed):
    function: Expression
    arguments: tuple[Expression, ...]
    # For each argument: its keyword, None if it is positional, or "**" for a dict of keywords.
    names: tuple[str | None, ...]

    def evaluate(self, variables: Variables) -> Any:
        arguments = []
        keywords: dict[str, Any] = {}
        for name, argument in zip(self.names, self.arguments, strict=True):
            value = argument.evaluate(variables)
            if name is None:
                arguments.append(value)
            else:
                keywords |= value if name == "**" else {name: value}
        return self.function.evaluate(variables)(*arguments, **keywords)

    def get_brackets(self) -> tuple[str, str]:
        return f"{self.function.format()}(", ")"

    def list_items(self) -> list[tuple[str, Expression]]:
        prefixes = ({None: "", "**": "**"}.get(name, f"{name}=") for name in self.names)
        return list(zip(prefixes, self.arguments, strict=True))


def is_literal(value: object) -> bool:
    """Return whether evaluating the `repr` of `value` gives it back."""
    if isinstance(value, tuple | list):
        return all(map(is_literal, value))
    if type(value) is float:
        return math.isfinite(value)
    return type(value) in (type(None), bool, int, str)


def as_expression(value: object) -> Expression:
    return value if isinstance(value, Expression) else Literal(value)


def express_estimator(estimator: Any) -> Call:
    """Return the constructor call of `estimator`, whose parameters are literals or estimators."""
    defaults = inspect.signature(type(estimator)).parameters
    keywords = {
        name: express_estimator(value) if hasattr(value, "get_params") else value
        for name, value in estimator.get_params(deep=False).items()
        if value != defaults[name].default
    }
    return Symbol.from_object(type(estimator)).call(**keywords)


def format_imports(expressions: Iterable[Expression]) -> list[str]:
    names_by_module: dict[str, set[str]] = {}
    for expression in expressions:
        for symbol in expression.iter_imports():
            names_by_module.setdefault(symbol.module, set()).add(symbol.name)
    lines = [
        f"import {module} as {_MODULE_ALIASES[module]}"
        if module in _MODULE_ALIASES
        else f"from {module} import {', '.join(sorted(names))}"
        for module, names in sorted(names_by_module.items())
    ]
    return sorted(lines, key=lambda line: line.startswith("from"))
