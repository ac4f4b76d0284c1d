"""Prints all that programs can rely on, one item on each line: surface.py PREFIX RUSTDOC_FOLDER"""

import ast
import html
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parent.parent
PACKAGE = ROOT / "python/libwds"


def on_one_line(code: str) -> str:
    return " ".join(code.split()).replace("( ", "(").replace(", )", ")").removesuffix(",")


def without_comments(file: Path) -> str:
    return re.sub(r"/\*.*?\*/|//[^\n]*", "", file.read_text(), flags=re.DOTALL)


def c_items(prefix: Path) -> Iterator[str]:
    header = without_comments(prefix / "include/wds.h")
    for item in re.findall(r"^\w[^;{(]*\bwds_\w+\([^;]*\)|WDS_\w+ = -?\d+", header, re.MULTILINE):
        yield "c " + on_one_line(item)


def cpp_items(prefix: Path) -> Iterator[str]:
    """It goes by the headers' indentation. Of namespace detail, only the base of the readers is public."""
    for file in (prefix / "include/wds").glob("*.hpp"):
        code = without_comments(file)
        hidden = "".join(re.findall(r"namespace detail \{.*?^\} *$", code, re.DOTALL | re.MULTILINE))
        for kind, name, body in re.findall(r"^(class|struct) (\w+)[^;{]*\{(.*?)^\};", code, re.DOTALL | re.MULTILINE):
            if name == "Reader" or body not in hidden:
                yield f"c++ {name}"
                sections = re.split(r"^ (public|protected|private):", body, flags=re.MULTILINE)
                access = ["public" if kind == "struct" else "private", *sections[1::2]]
                public = "".join(text for label, text in zip(access, sections[::2], strict=True) if label == "public")
                for member in re.findall(
                    r"^  (?!template)([\w[](?:[^;{]|\{\})*?)(?: : .*)?(?:;| \{(?!\}\)))", public, re.MULTILINE
                ):
                    yield f"c++ {name}: {on_one_line(member)}"


def command_items(prefix: Path) -> Iterator[str]:
    def help_of(*command: str) -> str:
        return subprocess.check_output([prefix / "bin/wds", *command, "--help"], text=True)

    commands = help_of().partition("Commands:")[2].partition("\n\n")[0]
    for command in sorted(set(re.findall(r"^  (\w+)", commands, re.MULTILINE)) - {"help"}):
        flags = re.findall(r"^ {2,6}(?:(-\w), )?(--[a-z0-9-]+)", help_of(command), re.MULTILINE)
        yield f"command {command} " + " ".join(sorted(name for pair in flags for name in pair if name))


def rust_items(docs: Path) -> Iterator[str]:
    """An item that both crates export has its members listed once."""
    core_pages = {page.name for page in (docs / "wds_core").rglob("*.*.html")}
    for crate in "wds_core", "wds_io":
        for page in (docs / crate).rglob("*.*.html"):
            own = re.split(r'id="(?:trait|synthetic|blanket)-implementations"|id="implementors"', page.read_text())[0]
            # The page at an item's private path only redirects.
            if 'http-equiv="refresh"' in own:
                continue
            path = "::".join([*page.relative_to(docs).parts[:-1], page.name.split(".")[1]])
            yield f"rust {path}"
            # Only links to a crate's own source are sure: the others depend on which crate rustdoc took first.
            is_repeat = f"src/{crate}/" not in own and crate == "wds_io" and page.name in core_pages
            if not is_repeat and page.name not in ("struct.Bytes.html", "type.Result.html"):
                pattern = r'id="(?:method|tymethod|variant|structfield|associatedconstant)\.\w+".*?'
                pattern += r'(?:class="code-header">|<code>)(.*?)</(?:h3|h4|code)>'
                if page.name.startswith(("fn.", "type.")):
                    pattern = r'item-decl"><code>(.*?)</code>'
                for member in re.findall(pattern, own, re.DOTALL):
                    text = html.unescape(re.sub("<[^>]*>", "", member.replace('<div class="where">', " ")))
                    yield f"rust {path}: {on_one_line(text).removeprefix('pub ')}"


def python_items() -> Iterator[str]:
    modules = [ast.parse(file.read_text()) for file in PACKAGE.glob("*.py*") if file.suffix in (".py", ".pyi")]
    public_modules = [file.name for file in PACKAGE.glob("[a-z]*.py")] + ["__init__.py"]
    lists = [ast.parse((PACKAGE / name).read_text()).body for name in public_modules]
    assigned = [node for body in lists for node in body if isinstance(node, ast.Assign)]
    public = {name for node in assigned if "__all__" in ast.dump(node) for name in ast.literal_eval(node.value)}
    defined = {n.name: n for module in modules for n in module.body if isinstance(n, ast.FunctionDef | ast.ClassDef)}
    for name in public:
        node = defined[name]
        if isinstance(node, ast.FunctionDef):
            yield f"python {name}({parameters(node)})"
            continue
        yield f"python {name}"
        bases = [defined[base.id] for base in node.bases if isinstance(base, ast.Name) and base.id.startswith("_")]
        methods = {m.name: m for owner in [*bases, node] for m in owner.body if isinstance(m, ast.FunctionDef)}
        yield from (
            f"python {name}.{m.name}({parameters(m)})" for m in methods.values() if not re.match("_[a-z]", m.name)
        )


def parameters(function: ast.FunctionDef) -> str:
    named = [argument.arg for argument in function.args.args if argument.arg != "self"]
    keywords = [argument.arg for argument in function.args.kwonlyargs]
    return ", ".join(named + ["*"] * bool(keywords) + keywords)


def javascript_items() -> Iterator[str]:
    types = ROOT / "wasm/dist"
    for names, module in re.findall(r'\{(.*?)\} from "(.*?)\.js"', without_comments(types / "index.d.ts")):
        code = re.sub(r"constructor\([^;]*", "private", without_comments(types / f"{module}.d.ts"))
        code = code.replace("abstract ", "")
        for name in re.findall(r"(\w+)\s*(?:,|$)", names):
            head, body = re.findall(
                rf"^export (?:declare )?(\w+ {name}\b.*?)(?:;$|\{{$((?s:.*?))^\}})", code, re.MULTILINE
            )[0]
            yield f"javascript {on_one_line(head)}"
            members = re.findall(r"^ {2,4}(?!private)([\w\[](?s:.*?));\n(?! {5})(?! {4}\})", body, re.MULTILINE)
            # The options are listed for Rust.
            yield from (f"javascript {name}: {on_one_line(member)}" for member in members if name != "Options")


if __name__ == "__main__":
    prefix, docs = map(Path, sys.argv[1:])
    lists = (
        c_items(prefix),
        cpp_items(prefix),
        command_items(prefix),
        rust_items(docs),
        python_items(),
        javascript_items(),
    )
    print(*sorted({item for items in lists for item in items}), sep="\n")
