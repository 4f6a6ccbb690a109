"""felloe's C ABI: what its built libraries export, and what gcc makes of its headers."""

import re
import subprocess

from elftools.elf.elffile import ELFFile
from pycparser import CParser, c_ast, c_generator

# The parser gets these in place of the system's headers.
_STANDARD_TYPES = "typedef int bool, size_t, int32_t, uint32_t, int64_t, uint64_t;"


def c_facts(include, site, scratch):
    facts = {}
    for library in (site / "felloe/lib").glob("*.so"):
        with library.open("rb") as stream:
            symbols = ELFFile(stream).get_section_by_name(".dynsym").iter_symbols()
            defined = [each.name for each in symbols if each["st_shndx"] != "SHN_UNDEF"]
        facts |= {f"{library.name} exports {name}": True for name in defined if name.startswith("felloe_")}
    headers = sorted(include.glob("*.h"))
    for header in headers:
        declared = _Declarations()
        declared.visit(CParser().parse(_preprocessed(header, scratch)))
        macros = re.findall(r"(?m)^#define (FELLOE_\w+) \(?-?\d", header.read_text())
        numbers = _evaluated(header, [*macros, *declared.numbers], scratch)
        # Under each header that gives it, so that a name cannot move out of a user's reach.
        facts |= {f"{header.name}: {name}": value for name, value in (declared.types | numbers).items()}
    return facts


def _preprocessed(header, scratch):
    for name in ("stdbool.h", "stddef.h", "stdint.h"):
        (scratch / name).touch()
    command = ["gcc", "-E", "-P", "-nostdinc", f"-I{scratch}", "-D__attribute__(x)=", header]
    return _STANDARD_TYPES + subprocess.check_output(command, text=True)


def _evaluated(header, expressions, scratch):
    lines = "".join(f'printf("%lld\\n", (long long)({each}));\n' for each in expressions)
    source = f'#include <stdio.h>\n#include "{header}"\nint main(void) {{\n{lines}}}\n'
    subprocess.run(["gcc", "-xc", "-", "-o", scratch / "numbers"], input=source, text=True, check=True)
    return dict(zip(expressions, map(int, subprocess.check_output(scratch / "numbers").split()), strict=True))


class _Unnamed(c_generator.CGenerator):
    """Writes a type without the names of its parameters, which are no part of an ABI, or the body of its structure."""

    def visit_Decl(self, node, no_type=False):
        return self._generate_type(node.type, emit_declname=False)

    def visit_Struct(self, node):
        return f"struct {node.name}"

    def visit_Enum(self, node):
        return f"enum {node.name}"


class _Declarations(c_ast.NodeVisitor):
    def __init__(self):
        self.types, self.numbers = {}, []

    def visit_Decl(self, node):
        if (node.name or "").startswith("felloe_"):
            self.types[node.name] = _Unnamed().visit_Decl(node)
        self.visit(node.type)

    visit_Typedef = visit_Decl

    def visit_FuncDecl(self, node):
        """Its parameters declare nothing."""

    def visit_Enumerator(self, node):
        self.numbers.append(node.name)

    def visit_Struct(self, node):
        for member in node.decls or ():
            self.types[f"{node.name}.{member.name}"] = _Unnamed().visit_Decl(member)
            self.numbers.append(f"offsetof(struct {node.name}, {member.name})")
