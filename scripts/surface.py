"""Prints all that programs can rely on, one item on each line: surface.py PREFIX RUSTDOC_FOLDER"""

import ast
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

PACKAGE = Path(__file__).parent.parent / "python/libwds"


def c_items(prefix: Path) -> Iterator[str]:
    header = re.sub(r"/\*.*?\*/", "", (prefix / "include/wds.h").read_text(), flags=re.DOTALL)
    for item in re.findall(r"^\w[^;{(]*\bwds_\w+\([^;]*\)|WDS_\w+ = -?\d+", header, re.MULTILINE):
        yield "c " + " ".join(item.split())


def command_items(prefix: Path) -> Iterator[str]:
    def help_of(*command: str) -> str:
        return subprocess.check_output([prefix / "bin/wds", *command, "--help"], text=True)

    commands = help_of().partition("Commands:")[2].partition("\n\n")[0]
    for command in sorted(set(re.findall(r"^  (\w+)", commands, re.MULTILINE)) - {"help"}):
        flags = re.findall(r"^ {2,6}(?:(-\w), )?(--[a-z0-9-]+)", help_of(command), re.MULTILINE)
        yield f"command {command} " + " ".join(sorted(name for pair in flags for name in pair if name))


def rust_items(docs: Path) -> Iterator[str]:
    for crate in "wds_core", "wds_io", "wds_media":
        for page in (docs / crate).rglob("*.*.html"):
            own = re.split(r'id="(?:trait|synthetic|blanket)-implementations"|id="implementors"', page.read_text())[0]
            # The page at an item's private path only redirects, and Bytes has the methods of others' crates.
            if 'http-equiv="refresh"' not in own and page.name != "struct.Bytes.html":
                members = re.findall(r'id="(?:method|tymethod|variant|structfield|associatedconstant)\.(\w+)"', own)
                path = "::".join([*page.relative_to(docs).parts[:-1], page.name.split(".")[1]])
                yield " ".join(["rust", path, *sorted(members)])


def python_items() -> Iterator[str]:
    modules = [ast.parse(file.read_text()) for file in PACKAGE.glob("*.py*") if file.suffix in (".py", ".pyi")]
    lists = [ast.parse((PACKAGE / name).read_text()).body for name in ("__init__.py", "beam.py")]
    assigned = [node for body in lists for node in body if isinstance(node, ast.Assign)]
    public = {name for node in assigned if "__all__" in ast.dump(node) for name in ast.literal_eval(node.value)}
    for node in (node for module in modules for node in module.body):
        if isinstance(node, ast.FunctionDef) and node.name in public:
            yield f"python {node.name}({parameters(node)})"
        elif isinstance(node, ast.ClassDef) and node.name in public | {"_Writer"}:
            yield f"python {node.name}"
            for method in node.body:
                if isinstance(method, ast.FunctionDef) and not re.match("_[a-z]", method.name):
                    yield f"python {node.name}.{method.name}({parameters(method)})"


def parameters(function: ast.FunctionDef) -> str:
    named = [argument.arg for argument in function.args.args if argument.arg != "self"]
    keywords = [argument.arg for argument in function.args.kwonlyargs]
    return ", ".join(named + ["*"] * bool(keywords) + keywords)


if __name__ == "__main__":
    prefix, docs = map(Path, sys.argv[1:])
    print(*sorted({*c_items(prefix), *command_items(prefix), *rust_items(docs), *python_items()}), sep="\n")
