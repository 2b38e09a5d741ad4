"""Static analysis of the package's transitive imports."""

import ast
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[1]


def find_module_file(module):
    base = ROOT / "src" / module.replace(".", "/")
    candidates = base.with_suffix(".py"), base / "__init__.py"
    return next((file for file in candidates if file.is_file()), None)


def iterate_imports(node):
    """Yield imported names, including those inside functions but not under TYPE_CHECKING."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Import):
            yield from (alias.name for alias in child.names)
        elif isinstance(child, ast.ImportFrom):
            yield from (f"{child.module}.{alias.name}" for alias in child.names)
        elif not (isinstance(child, ast.If) and ast.unparse(child.test) == "TYPE_CHECKING"):
            yield from iterate_imports(child)


@cache
def list_direct_imports(file):
    return list(iterate_imports(ast.parse(file.read_bytes())))


def find_imported_files(*modules):
    """Return the files that `modules` import transitively, relative to the repository root."""
    visited, pending = set(), list(modules)
    while pending:
        parts = pending.pop().split(".")
        for length in range(1, len(parts) + 1):
            if (file := find_module_file(".".join(parts[:length]))) and file not in visited:
                visited.add(file)
                pending += list_direct_imports(file)
    return {file.relative_to(ROOT).as_posix() for file in visited}
