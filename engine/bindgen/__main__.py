"""python -m bindgen HEADER OUTPUT"""

import argparse
import sys
from pathlib import Path

from bindgen.emit import emit_java, emit_module, emit_stub
from bindgen.model import HeaderError
from bindgen.parse import parse_header


def main() -> None:
    parser = argparse.ArgumentParser(prog="bindgen", description="Generate ctypes or JNA bindings from a C header.")
    parser.add_argument("header", type=Path)
    parser.add_argument("output", type=Path, help="the .py module to write, its .pyi stub, or a .java class")
    options = parser.parse_args()
    emit = {".pyi": emit_stub, ".java": emit_java}.get(options.output.suffix, emit_module)
    try:
        header = parse_header(options.header.read_text(encoding="utf-8"))
        options.output.write_text(emit(header), encoding="utf-8", newline="\n")
    except HeaderError as error:
        sys.exit(f"{options.header}:{error}")
    except OSError as error:
        sys.exit(f"bindgen: {error}")


if __name__ == "__main__":
    main()
