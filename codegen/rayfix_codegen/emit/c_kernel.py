"""One operation's kernel as a C function."""

import ast
import textwrap
from collections.abc import Iterator
from types import UnionType

from rayfix_codegen.emit.kernel import Kernel, literal
from rayfix_codegen.program import Buffer, CFunction
from rayfix_codegen.targets import Target

SYMBOLS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.FloorDiv: "/",
    ast.Mod: "%",
    ast.RShift: ">>",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.BitXor: "^",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.And: "&&",
    ast.Or: "||",
    ast.USub: "-",
    ast.Not: "!",
}
FLASH_READS = {"int8": "byte", "uint8": "byte", "int16": "word", "uint16": "word", "int32": "dword"}

HELPERS = {
    "minimum": "static inline int32_t minimum(int32_t a, int32_t b) { return a < b ? a : b; }",
    "maximum": "static inline int32_t maximum(int32_t a, int32_t b) { return a > b ? a : b; }",
    "magnitude": "static inline int32_t magnitude(int32_t a) { return a < 0 ? -a : a; }",
    "shift_left": """\
/* C leaves << undefined for negative numbers. */
static inline int32_t shift_left(int32_t a, int32_t bits) { return a * ((int32_t)1 << bits); }""",
    "quotient": """\
/* This core can't divide, and a native module has no libgcc. */
static int32_t quotient(uint32_t dividend, uint32_t divisor)
{
    uint32_t bit = 1, result = 0;
    while (divisor <= dividend >> 1) {
        divisor <<= 1;
        bit <<= 1;
    }
    for (; bit; bit >>= 1, divisor >>= 1) {
        if (dividend >= divisor) {
            dividend -= divisor;
            result |= bit;
        }
    }
    return (int32_t)result;
}""",
    "modulo": "static inline int32_t modulo(int32_t a, int32_t b) { return a - quotient(a, b) * b; }",
}
CALLS = {"min": "minimum", "max": "maximum", "abs": "magnitude"}


def comment(text: str) -> str:
    return "/* " + "\n * ".join(textwrap.wrap(text.replace("`", ""), 110)) + " */"


def translate(kernel: Kernel, name: str, target: Target, tables: dict[Buffer, str]) -> CFunction:
    """Return the function. It reads constants from the arrays that `tables` names, and takes the other buffers."""
    parameters = {alias: buffer for alias, buffer in kernel.buffers.items() if buffer.role != "constant"}
    written = kernel.written()
    signature = ", ".join(
        f"{'' if buffer in written else 'const '}{buffer.dtype}_t *{alias}" for alias, buffer in parameters.items()
    )
    counters = {ast.unparse(node.target) for node in kernel.nodes if isinstance(node, ast.For)}
    assignments = [node for node in kernel.nodes if isinstance(node, ast.Assign)]
    assigned = {ast.unparse(node.targets[0]) for node in assignments}
    variables = [variable for variable in kernel.variables() if variable in assigned or variable not in counters]
    lines = [f"    int32_t {', '.join(f'{variable} = 0' for variable in variables)};"] if variables else []
    lines += _Writer(kernel, target, tables).block(kernel.body)
    source = "\n".join([comment(kernel.summary), f"static void {name}({signature})", "{", *lines, "}"])
    return CFunction(source, tuple(parameters.values()))


class _Writer:
    def __init__(self, kernel: Kernel, target: Target, tables: dict[Buffer, str]) -> None:
        self.buffers = kernel.buffers
        self.target = target
        self.tables = tables

    def block(self, statements: list[ast.stmt]) -> list[str]:
        return ["    " + line for statement in statements for line in self.statement(statement)]

    def statement(self, node: ast.stmt) -> Iterator[str]:
        match node:
            case ast.Assign(targets=[ast.Name() | ast.Subscript() as place]):
                yield f"{self.expression(place)} = {self.narrowed(place, node.value)};"
            case ast.AugAssign(target=ast.Name(), op=ast.Add() | ast.Sub() | ast.Mult() | ast.RShift() | ast.BitXor()):
                yield f"{self.expression(node.target)} {SYMBOLS[type(node.op)]}= {self.expression(node.value)};"
            case ast.AugAssign():
                yield from self.statement(ast.Assign([node.target], ast.BinOp(node.target, node.op, node.value)))
            case ast.For(target=ast.Name(id=counter), iter=ast.Call(func=ast.Name(id="range"), args=bounds)):
                yield from [f"for ({self.counting(counter, bounds)}) {{", *self.block(node.body), "}"]
            case ast.While():
                yield from [f"while ({self.expression(node.test)}) {{", *self.block(node.body), "}"]
            case ast.If():
                yield from [f"if ({self.expression(node.test)}) {{", *self.block(node.body)]
                if len(node.orelse) == 1 and isinstance(node.orelse[0], ast.If):
                    first, *rest = self.statement(node.orelse[0])
                    yield from ["} else " + first, *rest]
                else:
                    yield from ["} else {", *self.block(node.orelse), "}"] if node.orelse else ["}"]
            case ast.Break() | ast.Continue() | ast.Return(value=None):
                yield ast.unparse(node) + ";"
            case _:
                raise TypeError(f"not allowed in a kernel: {ast.unparse(node)}")

    def counting(self, counter: str, bounds: list[ast.expr]) -> str:
        start, stop = bounds[:2] if len(bounds) > 1 else (ast.Constant(0), bounds[0])
        step = literal(bounds[2]) if len(bounds) == 3 else 1
        advance = {1: f"{counter}++", -1: f"{counter}--"}.get(step, f"{counter} += {step}")
        test = f"{counter} {'<' if step > 0 else '>'} {self.operand(stop)}"
        return f"int32_t {counter} = {self.expression(start)}; {test}; {advance}"

    def narrowed(self, place: ast.expr, value: ast.expr) -> str:
        dtype = self.buffers[ast.unparse(place.value)].dtype if isinstance(place, ast.Subscript) else "int32"
        return self.expression(value) if dtype == "int32" else f"({dtype}_t){self.operand(value)}"

    def expression(self, node: ast.expr) -> str:
        match node:
            case ast.Name():
                return node.id
            case ast.Constant():
                return str(literal(node))
            case ast.Subscript(value=ast.Name(id=alias)):
                return self.element(alias, self.expression(node.slice))
            case ast.Call(func=ast.Name(id=function)) if function in CALLS:
                return self.call(CALLS[function], *node.args)
            case ast.BinOp():
                return self.arithmetic(node)
            case ast.UnaryOp():
                return SYMBOLS[type(node.op)] + self.widened(node.operand)
            case ast.Compare(ops=[test], comparators=[right]):
                return f"{self.widened(node.left, right)} {SYMBOLS[type(test)]} {self.operand(right)}"
            case ast.BoolOp():
                tests = [self.expression(v) if isinstance(v, ast.Compare) else self.operand(v) for v in node.values]
                return f" {SYMBOLS[type(node.op)]} ".join(tests)
            case ast.IfExp():
                return f"{self.operand(node.test)} ? {self.widened(node.body)} : {self.operand(node.orelse)}"
        raise TypeError(f"not allowed in a kernel: {ast.unparse(node)}")

    def element(self, alias: str, index: str) -> str:
        buffer = self.buffers[alias]
        place = f"{self.tables.get(buffer, alias)}[{index}]"
        if buffer.role == "constant" and self.target.core == "avr":
            return f"({buffer.dtype}_t)pgm_read_{FLASH_READS[buffer.dtype]}(&{place})"
        return place

    def arithmetic(self, node: ast.BinOp) -> str:
        if isinstance(node.op, ast.LShift):
            return self.call("shift_left", node.left, node.right)
        if isinstance(node.op, ast.FloorDiv | ast.Mod) and self.target.core == "cortex-m0plus":
            return self.call("quotient" if isinstance(node.op, ast.FloorDiv) else "modulo", node.left, node.right)
        left = self.widened(node.left, None if isinstance(node.op, ast.RShift) else node.right)
        right = self.operand(node.right)
        if isinstance(node.op, ast.Add | ast.Sub):
            left = left[1:-1] if _is(node.left, ast.Add | ast.Sub | ast.Mult) else left
            right = right[1:-1] if _is(node.right, ast.Mult) else right
        return f"{left} {SYMBOLS[type(node.op)]} {right}"

    def call(self, function: str, *arguments: ast.expr) -> str:
        return f"{function}({', '.join(map(self.expression, arguments))})"

    def operand(self, node: ast.expr) -> str:
        text = self.expression(node)
        simple = isinstance(node, ast.Name | ast.Constant | ast.Subscript | ast.Call) or _is(node, ast.LShift)
        return text if simple and not text.startswith("-") else f"({text})"

    def widened(self, node: ast.expr, partner: ast.expr | None = None) -> str:
        """Return an operand that forces 32-bit arithmetic even where int has 16 bits."""
        wide = not self.is_narrow(node) or (partner is not None and not self.is_narrow(partner))
        return self.operand(node) if wide else f"(int32_t){self.operand(node)}"

    def is_narrow(self, node: ast.expr) -> bool:
        if isinstance(node, ast.Subscript):
            return self.buffers[ast.unparse(node.value)].dtype != "int32"
        return isinstance(node, ast.Constant)


def _is(node: ast.expr, operators: type | UnionType) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.op, operators)
