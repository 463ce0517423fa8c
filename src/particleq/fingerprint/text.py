"""What of a piece of code can change a result."""

import ast
import re
from typing import Any

INERT_MODULES = re.compile(r"particleq\.(console|errors|fingerprint|schema|sources|storage)\b")
INERT_METHODS = ("render", "check_size")
_SAYS = re.compile(r"print|warnings\.warn|_?log(ger|ging)?\.(debug|info|warning|error)", re.I)


def inert[Marked](definition: Marked) -> Marked:
    """Leave out a function or class that only checks, caches, stores or shows."""
    definition.__inert__ = True  # type: ignore[attr-defined]
    return definition


def _calls(node: ast.AST) -> list[ast.AST]:
    """The outermost calls inside `node`."""
    return [
        call
        for child in ast.iter_child_nodes(node)
        for call in ([child] if isinstance(child, ast.Call | ast.NamedExpr) else _calls(child))
    ]


class _Stripper(ast.NodeTransformer):
    def visit_Constant(self, node: ast.Constant) -> Any:
        return node

    def visit_Pass(self, node: ast.Pass) -> None:
        return None

    def visit_Expr(self, node: ast.Expr) -> Any:
        if isinstance(node.value, ast.Constant):
            return None
        if isinstance(node.value, ast.Call) and _SAYS.fullmatch(ast.unparse(node.value.func)):
            return [ast.Expr(call) for call in _calls(node.value)]  # type: ignore[arg-type]
        return self.generic_visit(node)

    def visit_Raise(self, node: ast.Raise) -> Any:
        error = node.exc
        if isinstance(error, ast.Call) and (
            ast.unparse(error.func).endswith("Error") or all(map(_is_text, error.args))
        ):
            node.exc = error.func
        return node

    def visit_Assert(self, node: ast.Assert) -> Any:
        node.msg = None
        return node

    def visit_arg(self, node: ast.arg) -> Any:
        node.annotation = None
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        node.annotation = ast.Constant(...)
        return self.generic_visit(node)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> Any:
        node.returns = None
        return self.generic_visit(node)


def _is_text(node: ast.expr) -> bool:
    return isinstance(node, ast.JoinedStr) or isinstance(getattr(node, "value", None), str)


def stripped(node: ast.AST) -> str:
    """The code of `node` without docstrings, annotations and messages. Changes `node`."""
    kept = _Stripper().visit(node)
    return ast.unparse(kept) if kept else ""
