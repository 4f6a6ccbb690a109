"""The pages that people read. They load nothing from elsewhere, and all that a package says stays text."""

from __future__ import annotations

import base64
import hashlib
import re
from collections.abc import Sequence
from html import escape
from urllib.parse import quote

from wheelyard.index.entries import file_location
from wheelyard.index.static.overview import SOURCE, Line
from wheelyard.index.static.simple_pages import tags_of
from wheelyard.index.static.store import Row
from wheelyard.sizes import format_size

_STYLE = """
:root{color-scheme:light dark;--page:#f6f7f9;--card:#fff;--ink:#1b2330;--dim:#5b6676;--rule:#e2e6ec;--link:#1757c2;
--ran:#12683a;--ran-back:#dff5e7;--emulated:#7a4d00;--emulated-back:#fdf0d3}
@media(prefers-color-scheme:dark){:root{--page:#12161c;--card:#1a2029;--ink:#e5e9ef;--dim:#9aa5b4;--rule:#2c3542;
--link:#85b4ff;--ran:#8fe0ae;--ran-back:#15371f;--emulated:#f0c873;--emulated-back:#3b2e10}}
body{margin:0 auto;max-width:84rem;padding:2rem 1.25rem;background:var(--page);color:var(--ink);
font:15px/1.5 system-ui,sans-serif}
h1{margin:0;font-size:1.7rem}h2{margin:0;font-size:1.3rem}p{margin:.3rem 0 .8rem;color:var(--dim)}
h2 span,small{color:var(--dim);font-weight:400}a{color:var(--link);text-decoration:none}
a:hover{text-decoration:underline}h2,p,li{overflow-wrap:anywhere}ul{columns:15rem;padding:0;list-style:none}
section{margin:1.5rem 0;padding:1.25rem;background:var(--card);border:1px solid var(--rule);border-radius:10px}
.scroll{overflow-x:auto;margin-top:.8rem}table{width:100%;border-collapse:collapse}
th,td{padding:.45rem .9rem .45rem 0;text-align:left;border-top:1px solid var(--rule)}
thead th{border:0;color:var(--dim);font-size:.85rem;white-space:nowrap}tbody th{min-width:4.5rem;max-width:10rem}
th small{display:block}.file{white-space:nowrap}.file small{display:block;font-size:.75rem;white-space:normal}
.word,small span{display:inline-block}
.tag{padding:.05rem .45rem;border-radius:1rem;background:var(--rule);color:var(--dim);font-size:.75rem}
.native{background:var(--ran-back);color:var(--ran)}.emulated{background:var(--emulated-back);color:var(--emulated)}
.command{display:flex;gap:.6rem;align-items:center;justify-content:space-between;min-width:17rem;
padding:.3rem .3rem .3rem .6rem;background:var(--page);border-radius:6px}
code{font:.8rem/1.4 ui-monospace,monospace;overflow-wrap:anywhere}
button{flex:none;padding:.2rem .6rem;border:1px solid var(--rule);border-radius:5px;background:var(--card);
color:inherit;font:inherit;font-size:.8rem;cursor:pointer}
"""
# Only the browser knows the index's URL. What a shell reads inside double quotes is percent-encoded.
_SCRIPT = """
const root = new URL(".", document.baseURI);
root.username = root.password = "";
const url = root.href.slice(0, -1).replace(/[$`!"]/g, c => "%" + c.charCodeAt(0).toString(16));
for (const place of document.querySelectorAll(".root")) place.textContent = url;
for (const button of document.querySelectorAll("button")) {
  button.hidden = false;
  button.onclick = async () => {
    const code = button.previousElementSibling;
    getSelection().selectAllChildren(code);
    const copied = await navigator.clipboard?.writeText(code.textContent).then(() => true, () => false);
    button.textContent = copied || document.execCommand("copy") ? "Copied" : "Selected";
    setTimeout(() => button.textContent = "Copy", 1500);
  };
}
"""
_SCRIPT_HASH = base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode()
_POLICY = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{_SCRIPT_HASH}'"
_ROOT = '<span class="root">INDEX</span>'
_LEGEND = (
    '<p><span class="tag native">native</span> tested on its platform. '
    '<span class="tag emulated">emulated</span> tested in an emulator. '
    '<span class="tag">inspected</span> checked, and never run. '
    '<span class="tag">no report</span> nothing is known. GPU code ran on a real GPU only where it says executed.</p>'
    "<p>With <code>--index-url</code>, pip takes dependencies from this index too. "
    "<code>wheelyard install</code> finds your GPU, and takes them from your usual indexes.</p>"
)
_PLAIN_REQUIREMENT = re.compile(r"[\w.-]+(\[[\w.-]+\])?", re.ASCII)


def page_location(project: str) -> str:
    return f"projects/{project}.html"


def front_page(sections: Sequence[str], others: Sequence[str]) -> bytes:
    count = len(sections) + len(others)
    body = f"<h1>Package index</h1><p>{count:,} project{'s' * (count != 1)} at <code>{_ROOT}/simple</code></p>"
    body += "".join(sections)
    if others:
        links = "".join([f'<li><a href="{page_location(name)}">{name}</a>' for name in others])
        body += f"<section><h2>More projects</h2><ul>{links}</ul></section>"
    return _document("Package index", body, base="./")


def project_page(project: str, version: str, summary: str, lines: Sequence[Line]) -> bytes:
    platforms = sorted({name for line in lines for name in line.cells}, key=lambda name: (name == SOURCE, name))
    headings = "".join(f'<th scope="col">{escape(name)}</th>' for name in ("GPU", *platforms, "install with pip"))
    table = "\n".join(_line(line, platforms) for line in lines)
    automatic = _command(f'wheelyard install {project} --index "{_ROOT}"') if any(each.gpus for each in lines) else ""
    section = (
        f'<section id="{project}"><h2>{project} <span>{escape(version)}</span></h2>'
        f"<p>{escape(summary)}</p>{automatic}"
        f'<div class="scroll"><table><thead><tr>{headings}</tr></thead><tbody>\n{table}\n</tbody></table></div>'
        "</section>"
    )
    return _document(project, f'<a href="index.html">Package index</a>{section}', base="../")


def section_of(page: bytes) -> str:
    """Of a `project_page`. Its links start at the index's root, so it fits the front page as it is."""
    found = re.search(rb"<section .*</section>", page, re.DOTALL)
    return found[0].decode(errors="replace") if found else ""


def _line(line: Line, platforms: Sequence[str]) -> str:
    gpus = f"{line.gpus[0]} to {line.gpus[-1]}" if len(line.gpus) > 5 else ", ".join(line.gpus) or "none"
    note = f"<small>{line.note}</small>" if line.note else ""
    cells = []
    for platform in platforms:
        files = line.cells.get(platform, [])
        cells.append("".join(_file(*file, one_of_many=len(files) > 1) for file in files) or "<small>&ndash;</small>")
    # An extra's name comes from a wheel, and must not reach a shell as anything else.
    command = f'{line.installer} --index-url "{_ROOT}/{line.simple}" <span class="word">"{line.requirement}"</span>'
    cells.append(_command(command) if _PLAIN_REQUIREMENT.fullmatch(line.requirement) else "")
    heading = f'<th scope="row" title="{escape(", ".join(line.gpus))}">{escape(gpus)}{note}</th>'
    return f"<tr>{heading}{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"


def _file(project: str, row: Row, *, one_of_many: bool) -> str:
    name, evidence, gpu = row["filename"], escape(row.get("evidence") or ""), row["facts"].get("gpu")
    notes = ["-".join(tags_of(name)[:2])] if name.endswith(".whl") else []
    if notes == ["py3-none"] and not one_of_many:
        notes = []
    if gpu and row.get("gpu_evidence"):
        notes.append(f"GPU code {row['gpu_evidence']}")
    if gpu and gpu.get("lowest_driver"):
        notes.append(f"driver {gpu['lowest_driver']}+")
    # A part comes on top of its common wheel.
    size = "+" * (row["facts"].get("role") == "part") + format_size(row["size"])
    return (
        f'<div class="file"><a href="{quote(file_location(project, name))}" title="{escape(name)}">'
        f'{size}</a> <span class="tag {evidence}">{evidence or "no report"}</span>'
        f"<small>{', '.join(f'<span>{escape(note)}</span>' for note in notes)}</small></div>"
    )


def _command(html: str) -> str:
    return f'<div class="command"><code>{html}</code><button hidden>Copy</button></div>'


def _document(title: str, body: str, *, base: str) -> bytes:
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f'<meta name="viewport" content="width=device-width,initial-scale=1"><base href="{base}">'
        f'<link rel="icon" href="data:,"><title>{title}</title><style>{_STYLE}</style></head>\n'
        f"<body><main>{body}</main>\n<footer>{_LEGEND}</footer><script>{_SCRIPT}</script></body></html>\n"
    ).encode()
