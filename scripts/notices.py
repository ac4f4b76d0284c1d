"""Prints the licences of the libraries that are compiled into libwds and the command."""

import json
import re
import subprocess
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parent.parent
LICENCE_FILE = re.compile(r"(LICEN[CS]E|COPYING|NOTICE|README\.ijg)", re.IGNORECASE)


def cargo(*arguments: str) -> str:
    return subprocess.run(
        ["cargo", *arguments, "--locked"], cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def main() -> None:
    tree = cargo("tree", "-p", "wds-ffi", "-p", "wds-cli", "--edges=normal,no-proc-macro", "--prefix=none")
    used = set(re.findall(r"^(\S+) v(\S+)", tree, re.MULTILINE))
    users = defaultdict(list)
    print("wds holds these libraries. The source of each is at https://crates.io/crates/NAME/VERSION.\n")
    for package in json.loads(cargo("metadata", "--format-version=1", "--filter-platform=host-tuple"))["packages"]:
        if package["source"] and (package["name"], package["version"]) in used:
            print(package["name"], package["version"], f"({package['license']})")
            folder = Path(package["manifest_path"]).parent
            # The second level holds those of bundled C code.
            for file in sorted([*folder.glob("*"), *folder.glob("*/*")]):
                if LICENCE_FILE.match(file.name) and file.is_file():
                    users[file.read_text(errors="replace").strip()].append(package["name"])
    for text, names in users.items():
        print(f"\n{'=' * 80}\n{', '.join(dict.fromkeys(names))}\n\n{text}")


if __name__ == "__main__":
    main()
