"""Rewrites a `forward` so that a result which only the next layer sees may pass to it in any memory order.

    x = self.conv(x)              x, order = step(self.conv, x, None)
    y = self.act(self.bn(x))      y = in_order(*step(self.act, *step(self.bn, x, order)))

`step` is `forward_in_any_order`. It finds out at each call what it is calling, and gives anything but our own layers
the input as PyTorch would have it. So the rewriting need prove only that no other code can see the value in between.
"""

import ast
from types import CodeType
from typing import Any

# The keyword-only parameters through which the new code gets its two functions, and its one new variable.
STEP, IN_ORDER, _ORDER = "_argand_step", "_argand_in_order", "_argand_order"


def _loads(node: ast.AST, name: str) -> int:
    """How often the variable is read. `x += y` reads it too."""
    names = [x for x in ast.walk(node) if isinstance(x, ast.Name) and not isinstance(x.ctx, ast.Store)]
    names += [x.target for x in ast.walk(node) if isinstance(x, ast.AugAssign) and isinstance(x.target, ast.Name)]
    return sum(x.id == name for x in names)


def _read(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def _call(helper: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(_read(helper), list(arguments), [])


def _assign(names: list[str], value: ast.expr, place: ast.stmt) -> ast.stmt:
    targets: list[ast.expr] = [ast.Name(name, ast.Store()) for name in names]
    return ast.copy_location(
        ast.Assign([targets[0] if len(names) == 1 else ast.Tuple(targets, ast.Store())], value), place
    )


def _settled(name: str, place: ast.stmt) -> ast.stmt:
    """Puts the variable in its order, if it has one. After a loop over no layers, it may not even have a value."""
    has_order = ast.Compare(_read(_ORDER), [ast.IsNot()], [ast.Constant(None)])
    settle = _assign([name], _call(IN_ORDER, _read(name), _read(_ORDER)), place)
    return ast.copy_location(ast.If(has_order, [settle], []), place)


class Linker(ast.NodeTransformer):
    """With `has_open_ends`, the function also takes its input's order after `self`, and returns its result's."""

    def __init__(self, code: CodeType, has_open_ends: bool) -> None:
        self.has_open_ends = has_open_ends
        self.locals = {*code.co_varnames, *code.co_cellvars}
        # A nested function could read the others at any time.
        self.private = set(code.co_varnames) - set(code.co_cellvars)
        # How many values it lets pass in any order.
        self.links = 0
        self.is_in_context = False

    def rewrite(self, function: ast.FunctionDef) -> None:
        parameters = function.args.posonlyargs or function.args.args
        self.owner, input = (x.arg for x in (*function.args.posonlyargs, *function.args.args)[:2])
        self.loads = {name: _loads(function, name) for name in self.private}
        function.args.kwonlyargs, function.args.kw_defaults = [ast.arg(STEP), ast.arg(IN_ORDER)], [None, None]
        body = function.body[1:] if ast.get_docstring(function) is not None else function.body
        if not self.has_open_ends:
            function.body = self._block(body, None) or function.body
            return
        parameters.insert(1, ast.arg(_ORDER))
        is_taken = bool(body) and self._consumes(body[0], input)
        start = [] if is_taken else [_settled(input, function)]
        function.body = [*start, *self._block(body, input if is_taken else None), self.visit(ast.Return(None))]

    def _is_link(self, node: Any) -> bool:
        """Whether it calls what may be a layer, such as `self.convs[i]` or a loop's variable, with one argument."""
        if not isinstance(node, ast.Call) or node.keywords or len(node.args) != 1:
            return False
        root = node.func
        while isinstance(root, (ast.Attribute, ast.Subscript)):
            root = root.value
        is_layer = (
            isinstance(root, ast.Name) and (root.id == self.owner or root is node.func) and root.id in self.locals
        )
        return is_layer and not isinstance(node.args[0], ast.Starred)

    def _innermost(self, node: Any) -> Any:
        return self._innermost(node.args[0]) if self._is_link(node) else node

    def _target(self, statement: ast.stmt) -> str | None:
        """The variable that it sets, if it is `x = layer(...)`, or a loop of nothing but `x = layer(x)`."""
        match statement:
            case ast.Assign([ast.Name(name)], value) if name in self.private and self._is_link(value):
                return name
            case ast.For(target, items, [first, *_] as body, []) if name := self._target(first):  # type: ignore[assignment]
                is_closed = all(self._target(x) == name and self._consumes(x, name) for x in body)
                is_named = any(isinstance(x, ast.Name) and x.id == name for y in (target, items) for x in ast.walk(y))
                return name if is_closed and not is_named else None
        return None

    def _consumes(self, statement: ast.stmt, name: str) -> bool:
        """Whether it hands the variable to a layer, or returns it, and nothing reads that value again."""
        if isinstance(statement, ast.For):
            return self._target(statement) == name
        if not isinstance(statement, (ast.Assign, ast.Return)) or name not in self.private:
            return False
        innermost = self._innermost(statement.value)
        if not (isinstance(innermost, ast.Name) and innermost.id == name) or _loads(statement, name) != 1:
            return False
        if isinstance(statement, ast.Return):
            return self.has_open_ends or self._is_link(statement.value)
        target = self._target(statement)
        return target is not None and (target == name or self.loads[name] == 1)

    def _pair(self, node: Any, is_pending: bool) -> ast.expr:
        """An expression for the value and its order."""
        if not self._is_link(node):
            self.links += is_pending
            return ast.Tuple([self.visit(node), _read(_ORDER) if is_pending else ast.Constant(None)], ast.Load())
        self.links += self._is_link(node.args[0])
        step = _call(STEP, node.func, ast.Starred(self._pair(node.args[0], is_pending), ast.Load()))
        return ast.copy_location(step, node)

    def _value(self, node: Any, is_pending: bool) -> Any:
        if not is_pending and not (self._is_link(node) and self._is_link(node.args[0])):
            return super().generic_visit(node) if isinstance(node, ast.Call) else self.visit(node)
        return ast.copy_location(_call(IN_ORDER, ast.Starred(self._pair(node, is_pending), ast.Load())), node)

    def _block(self, statements: list[ast.stmt], pending: str | None, passed_on: str | None = None) -> list[ast.stmt]:
        """`pending` is the variable whose order is open at the start. That of `passed_on` may be at the end."""
        result: list[ast.stmt] = []
        for statement, following in zip(statements, [*statements[1:], None], strict=False):
            name = self._target(statement)
            stays_open = name is not None and (self._consumes(following, name) if following else name == passed_on)
            result += self._statement(statement, name, pending is not None, stays_open)
            pending = name if stays_open else None
        return result

    def _statement(self, statement: Any, name: str | None, is_pending: bool, stays_open: bool) -> list[ast.stmt]:
        if isinstance(statement, ast.Return):
            return [self.visit_Return(statement, is_pending)]
        if name is None:
            if not isinstance(statement, (ast.If, ast.For, ast.While)):
                # In `try` and `with`, an exception could carry a variable with an open order to other code.
                return [self.visit(statement)]
            statement.body, statement.orelse = self._block(statement.body, None), self._block(statement.orelse, None)
            return [statement]
        if isinstance(statement, ast.For):
            statement.body = self._block(statement.body, name, name)
            start = [] if is_pending else [_assign([_ORDER], ast.Constant(None), statement)]
            return [*start, statement] if stays_open else [*start, statement, _settled(name, statement)]
        if stays_open:
            return [_assign([name, _ORDER], self._pair(statement.value, is_pending), statement)]
        return [_assign([name], self._value(statement.value, is_pending), statement)]

    def visit_Return(self, node: ast.Return, is_pending: bool = False) -> ast.Return:
        value = node.value or ast.Constant(None)
        if self.has_open_ends and not self.is_in_context:
            node.value = self._pair(value, is_pending)
        else:
            value = self._value(value, is_pending)
            node.value = ast.Tuple([value, ast.Constant(None)], ast.Load()) if self.has_open_ends else value
        return node

    def visit_With(self, node: ast.With | ast.Try) -> ast.AST:
        """A result is put in order before it leaves, since the context may decide whether a copy has a gradient."""
        outer, self.is_in_context = self.is_in_context, True
        self.generic_visit(node)
        self.is_in_context = outer
        return node

    visit_Try = visit_With

    def visit_Call(self, node: ast.Call) -> Any:
        return self._value(node, False)

    def generic_visit(self, node: ast.AST) -> ast.AST:
        """Other scopes have their own variables and their own returns."""
        scopes = ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda, ast.GeneratorExp
        is_scope = isinstance(node, (*scopes, ast.ListComp, ast.SetComp, ast.DictComp))
        return node if is_scope else super().generic_visit(node)
