"""Read an operation's kernel, and fill in what is known at compile time.

A kernel is written once, in this subset of Python, and becomes both C and viper:

- Parameters are buffers, or integers and flags, which become literals. So does `len(buffer)`, and so do the
  module's integer constants. An `if` on a literal keeps only the branch that is taken.
- Every local is a 32-bit integer. Nothing may overflow it; literals stay under 2^30; shifts are by 0 to 30.
  A store keeps the low bits.
- Statements: `=`, `+=` and the like, `for ... in range(...)` with a literal step and bounds that the loop leaves
  alone, `while`, `if`, `break`, `continue`, and a bare `return`. Don't read a loop's variable after the loop.
- Expressions: `+ - * << >> & | ^`, `//` and `%` on operands that aren't negative, `a if test else b`, and `min`,
  `max` and `abs`, which may work their arguments out twice.
- Comparisons (not chained), `and`, `or` and `not` are only for tests: they aren't numbers.
"""

import ast
import inspect
import operator
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from numbers import Integral
from typing import Any

from rayfix_codegen.program import Buffer, Op

FOLDS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
NEUTRAL = {ast.Add: 0, ast.Sub: 0, ast.Mult: 1, ast.FloorDiv: 1, ast.LShift: 0, ast.RShift: 0}
LITERAL_LIMIT = 1 << 30


@dataclass(frozen=True)
class Kernel:
    summary: str
    body: list[ast.stmt]
    buffers: dict[str, Buffer]
    """Those that the body uses, by their names there."""

    @cached_property
    def nodes(self) -> list[ast.AST]:
        return [node for statement in self.body for node in ast.walk(statement)]

    def variables(self) -> list[str]:
        stored = [node for node in self.nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]
        return list(dict.fromkeys(node.id for node in stored))

    def written(self) -> set[Buffer]:
        stores = [node for node in self.nodes if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store)]
        return {self.buffers[ast.unparse(node.value)] for node in stores}


def specialise(op: Op) -> Kernel:
    function = type(op).kernel
    definition = ast.parse(_source(function)).body[0]
    assert isinstance(definition, ast.FunctionDef)
    given = {parameter.arg: getattr(op, parameter.arg) for parameter in definition.args.args}
    buffers = {name: value for name, value in given.items() if isinstance(value, Buffer)}
    numbers = {
        name: int(value) for name, value in {**function.__globals__, **given}.items() if isinstance(value, Integral)
    }
    body = _Folder(numbers, buffers).visit(definition).body
    used = {node.id for statement in body for node in ast.walk(statement) if isinstance(node, ast.Name)}
    summary = " ".join((inspect.getdoc(op) or "").split("\n\n")[0].split())
    kernel = Kernel(summary, body, {name: buffer for name, buffer in buffers.items() if name in used})
    if any(isinstance(node, ast.Constant) and abs(literal(node)) >= LITERAL_LIMIT for node in kernel.nodes):
        raise TypeError(f"{type(op).__name__}'s kernel has a literal past 2^30")
    return kernel


@cache
def _source(function: Callable[..., Any]) -> str:
    return textwrap.dedent(inspect.getsource(function))


def literal(node: ast.AST) -> int:
    if not (isinstance(node, ast.Constant) and isinstance(node.value, int)):
        raise TypeError(f"a kernel needs a literal here: {ast.unparse(node)}")
    return int(node.value)


def choose(test: ast.cmpop, left: ast.expr, right: ast.expr, then: ast.expr, otherwise: ast.expr) -> ast.IfExp:
    return ast.IfExp(ast.Compare(left, [test], [right]), then, otherwise)


class _Folder(ast.NodeTransformer):
    def __init__(self, numbers: dict[str, int], buffers: dict[str, Buffer]) -> None:
        self.numbers = numbers
        self.buffers = buffers

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else node

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id not in self.numbers:
            return node
        if isinstance(node.ctx, ast.Store):
            raise TypeError(f"a kernel assigns to its constant {node.id}")
        return ast.Constant(self.numbers[node.id])

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        name = ast.unparse(node.func)
        if name == "len":
            return ast.Constant(self.buffers[ast.unparse(node.args[0])].size)
        if name in ("min", "max", "abs") and all(isinstance(argument, ast.Constant) for argument in node.args):
            values = [literal(argument) for argument in node.args]
            return ast.Constant({"min": min(values), "max": max(values), "abs": abs(values[0])}[name])
        return node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.operand, ast.Constant) and isinstance(node.op, ast.USub | ast.Not):
            value = literal(node.operand)
            return ast.Constant(-value if isinstance(node.op, ast.USub) else int(not value))
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.right, ast.Constant):
            if isinstance(node.left, ast.Constant):
                return ast.Constant(FOLDS[type(node.op)](node.left.value, node.right.value))
            if node.right.value == NEUTRAL.get(type(node.op)):
                return node.left
            if isinstance(node.op, ast.FloorDiv) and literal(node.right).bit_count() == 1:
                return ast.BinOp(node.left, ast.RShift(), ast.Constant(literal(node.right).bit_length() - 1))
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        (test,), (right,) = node.ops, node.comparators
        if isinstance(node.left, ast.Constant) and isinstance(right, ast.Constant):
            return ast.Constant(int(FOLDS[type(test)](node.left.value, right.value)))
        return node

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.test, ast.Constant):
            return node.body if node.test.value else node.orelse
        return node

    def visit_If(self, node: ast.If) -> ast.AST | list[ast.stmt]:
        node.test = self.visit(node.test)
        if not isinstance(node.test, ast.Constant):
            return self.generic_visit(node)
        # The other branch is never read, so it may name a buffer that this operation lacks.
        taken = ast.Module(node.body if node.test.value else node.orelse, [])
        self.generic_visit(taken)
        return taken.body
