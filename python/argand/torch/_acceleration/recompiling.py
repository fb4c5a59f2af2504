"""Compiles a function again from its source, with a change. File names and line numbers stay, for tracebacks."""

import ast
import linecache
import warnings
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType

_DEFINITIONS = (ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)


def _first_line(node: ast.stmt) -> int:
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _codes_in(constant)


def _compiled(tree: ast.Module, old: CodeType) -> CodeType | None:
    codes = _codes_in(compile(ast.fix_missing_locations(tree), old.co_filename, "exec", dont_inherit=True))
    return next((x for x in codes if (x.co_name, x.co_firstlineno) == (old.co_name, old.co_firstlineno)), None)


def recompiled(function: FunctionType, change: Callable[[ast.FunctionDef], None]) -> FunctionType | None:
    """None unless the source can be found, and compiles to the very code that the function has.

    Nothing is executed. The rest of the file is compiled too, since imports and enclosing scopes affect the bytecode.
    """
    old = function.__code__
    line = old.co_firstlineno
    with warnings.catch_warnings(action="ignore"):
        try:
            tree = ast.parse("".join(linecache.getlines(old.co_filename, function.__globals__)))
            own = [x for x in tree.body if _first_line(x) <= line <= (x.end_lineno or 0)]
            tree.body = [x for x in tree.body if x in own or not isinstance(x, _DEFINITIONS)]
            if _compiled(tree, old) != old:
                tree.body = own  # A notebook compiles each statement of a cell by itself.
                if _compiled(tree, old) != old:
                    return None
        except (SyntaxError, ValueError):  # The file has changed since it was imported.
            return None
        definitions = (x for x in ast.walk(tree) if isinstance(x, ast.FunctionDef) and _first_line(x) == line)
        if (definition := next(definitions, None)) is None:
            return None
        change(definition)
        new = _compiled(tree, old)
    if new is None or new.co_freevars != old.co_freevars:
        return None
    return FunctionType(new, function.__globals__, function.__name__, function.__defaults__, function.__closure__)
