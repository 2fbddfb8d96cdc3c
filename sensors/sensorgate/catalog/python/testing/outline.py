"""A module as selection sees it: its functions, what each keeps between calls, and everything else."""

import ast
import hashlib
import re
import warnings
from collections.abc import Iterator

from sensorgate.basics.serialization import Value

_Def = ast.FunctionDef | ast.AsyncFunctionDef
_MEMOIZING = re.compile(r"cache|memo|lazy|once|singleton|reify", re.IGNORECASE)
_MUTATORS = frozenset(
    "setdefault update append appendleft add extend extendleft insert set put __setitem__ "
    "pop popleft popitem remove discard clear __delitem__ sort reverse rotate".split()
)
_CONSTRUCTORS = ("__init__", "__post_init__")


class Function(Value, frozen=True, omit_defaults=True):
    """A function or method, with all that is nested in it. Definitions that share a name count as one."""

    digest: str
    lines: tuple[tuple[int, int], ...] = ()
    mentions: tuple[str, ...] = ()
    """Every variable and attribute that it names."""
    keeps: tuple[str, ...] = ()
    """The variables and attributes that it writes to, and that outlive the call."""
    memoized: bool = False
    """Whether a library may answer for it without running it."""


class Outline(Value, frozen=True, kw_only=True):
    text: str
    skeleton: str
    """A digest of what runs on import: everything but the bodies of functions, and but plain test functions."""
    functions: dict[str, Function]
    """By qualified name. The empty name stands for lambdas and generators outside any function."""

    def function_at(self, line: int) -> str:
        spans = ((name, span) for name, function in self.functions.items() for span in function.lines)
        return next((name for name, (first, last) in spans if first <= line <= last), "")


def outline(source: bytes, *, has_tests: bool) -> Outline | None:
    """None for a module that this Python cannot compile."""
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(source)
            compile(module, "module", "exec", dont_inherit=True)
        functions = _functions(module, source.splitlines(), has_tests)
        return Outline(text=_digest(source), skeleton=_digest(ast.dump(module).encode()), functions=functions)
    except (SyntaxError, ValueError, RecursionError):
        return None


def _functions(module: ast.Module, lines: list[bytes], has_tests: bool) -> dict[str, Function]:
    """It takes the functions' bodies out of `module`."""
    wrapped = _memoized_by_call(module)
    functions: dict[str, Function] = {}
    for name, node, parent in list(_definitions(module, "")):
        first, last = min(one.lineno for one in (node, *node.decorator_list)), node.end_lineno or node.lineno
        same = functions.get(name, Function(""))
        inside = list(ast.walk(node))
        functions[name] = Function(
            digest=_digest(b"\n".join([same.digest.encode(), *lines[first - 1 : last]])),
            lines=(*same.lines, (first, last)),
            mentions=tuple(sorted({*same.mentions, *_names(inside)})),
            keeps=tuple(
                sorted({*same.keeps, *(kept for one in inside if isinstance(one, _Def) for kept in _kept(one))})
            ),
            memoized=same.memoized or node.name in wrapped or any(map(_is_memoized, inside)),
        )
        if has_tests and _is_plain_test(node, parent):
            assert isinstance(parent, ast.Module | ast.ClassDef)
            parent.body.remove(node)
        else:
            # Calling a generator runs none of it, so becoming one is a change that no trace would show.
            is_generator = any(isinstance(one, ast.Yield | ast.YieldFrom) for one in inside)
            node.body = [ast.Expr(ast.Constant((ast.get_docstring(node, clean=False), is_generator)))]  # type: ignore[arg-type]
    return functions | {"": Function("", mentions=tuple(sorted(set(_names(list(ast.walk(module)))))))}


def _definitions(parent: ast.AST, prefix: str) -> Iterator[tuple[str, _Def, ast.AST]]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, _Def):
            yield prefix + node.name, node, parent
        elif not isinstance(node, ast.expr):
            yield from _definitions(node, f"{prefix}{node.name}." if isinstance(node, ast.ClassDef) else prefix)


def _is_plain_test(node: _Def, parent: ast.AST) -> bool:
    """Whether defining it runs none of the project's code, and overrides nothing."""
    stands_alone = isinstance(parent, ast.Module) or (isinstance(parent, ast.ClassDef) and not parent.bases)
    evaluated = (*node.decorator_list, *node.args.defaults, *filter(None, node.args.kw_defaults))
    calls = [one.func for root in evaluated for one in ast.walk(root) if isinstance(one, ast.Call)]
    only_pytest = all(
        ast.unparse(one).startswith(("pytest.mark.", "pytest.param")) for one in (*node.decorator_list, *calls)
    )
    return stands_alone and node.name.startswith("test") and only_pytest


def _is_memoized(node: ast.AST) -> bool:
    if isinstance(node, _Def):
        return any(_MEMOIZING.search(ast.unparse(one).partition("(")[0]) for one in node.decorator_list)
    return False


def _memoized_by_call(module: ast.Module) -> set[str]:
    """The names that are passed to a memoizer, as in `fast = lru_cache()(slow)`."""
    statements = (one for node in module.body for one in (node.body if isinstance(node, ast.ClassDef) else [node]))
    values = (one.value for one in statements if isinstance(one, ast.Assign | ast.AnnAssign))
    calls = (value for value in values if isinstance(value, ast.Call) and _MEMOIZING.search(ast.unparse(value.func)))
    return {name for call in calls for argument in call.args for name in _names([argument])}


def _kept(function: _Def) -> Iterator[str]:
    nodes = list(ast.walk(function))
    yield from (name for node in nodes if isinstance(node, ast.Global | ast.Nonlocal) for name in node.names)
    local = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    parameters = [argument.arg for argument in (*function.args.posonlyargs, *function.args.args)]
    if function.name.startswith("test") or function.name in _CONSTRUCTORS:
        # A test's fixtures, and an object that is being made, are new each time.
        local.update(parameters)
    # So is the dict of `**kwargs`, though not what it holds.
    keywords = [function.args.kwarg.arg] if function.args.kwarg else []
    aliases = {
        target.id: node.value
        for node in nodes
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Name | ast.Attribute)
        for target in node.targets
        if isinstance(target, ast.Name)
    }
    for written in _written(nodes):
        path = _path(written)
        if path and path[0] in aliases:
            path = [*_path(aliases[path[0]]), *path[1:]]
        if path and path[0] not in local and path != keywords:
            yield path[-1]


def _written(nodes: list[ast.AST]) -> Iterator[ast.expr]:
    for node in nodes:
        match node:
            case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
                yield node
            case ast.Call(func=ast.Attribute(value=container, attr=method)) if method in _MUTATORS:
                yield container
            case ast.Call(func=ast.Name(id="setattr"), args=[target, ast.Constant(value=str(name)), *_]):
                yield ast.Attribute(target, name)
            case ast.Call(func=ast.Name(id="setattr"), args=[target, *_]):
                yield target
            case _:
                pass


def _path(node: ast.expr) -> list[str]:
    """The names in `a.b[0].c`, from the left."""
    match node:
        case ast.Name(id=name):
            return [name]
        case ast.Attribute(value=owner, attr=name):
            return [*_path(owner), name]
        case ast.Subscript(value=owner) | ast.Call(func=owner):
            return _path(owner)
        case _:
            return []


def _names(nodes: list[ast.AST]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Name):
            yield node.id
        elif isinstance(node, ast.Attribute):
            yield node.attr


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]
