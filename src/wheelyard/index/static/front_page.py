"""The pages that people read. They load nothing from elsewhere, and all that a package says stays text."""

from __future__ import annotations

import base64
import hashlib
import re
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any
from urllib.parse import quote

from wheelyard.index.entries import file_location
from wheelyard.index.static.overview import Files, Way, date_of, is_yanked, platform_of
from wheelyard.index.static.simple_pages import version_of
from wheelyard.index.static.store import Row
from wheelyard.sizes import format_size

_STYLE = """
:root{color-scheme:light dark;--page:#f6f7f9;--card:#fff;--ink:#1b2330;--dim:#5b6676;--rule:#e2e6ec;--link:#1757c2;
--ran:#12683a;--ran-back:#dff5e7;--warn:#7a4d00;--warn-back:#fdf0d3;--bad:#a1231b;--bad-back:#fde4e1}
@media(prefers-color-scheme:dark){:root{--page:#12161c;--card:#1a2029;--ink:#e5e9ef;--dim:#9aa5b4;--rule:#2c3542;
--link:#85b4ff;--ran:#8fe0ae;--ran-back:#15371f;--warn:#f0c873;--warn-back:#3b2e10;--bad:#ffa49c;--bad-back:#451b18}}
*{box-sizing:border-box}[hidden]{display:none!important}
body{margin:0 auto;max-width:80rem;padding:2rem 1.25rem;background:var(--page);color:var(--ink);
font:15px/1.5 system-ui,sans-serif}
h1{margin:0;font-size:1.7rem}h2{margin:0 0 .5rem;font-size:1.1rem}p{margin:.3rem 0 .8rem;color:var(--dim)}
h1 span,small{color:var(--dim);font-weight:400}a{color:var(--link);text-decoration:none}
a:hover{text-decoration:underline}h1,p,code,.wide{overflow-wrap:anywhere}
section{margin:1.25rem 0;padding:1.25rem;background:var(--card);border:1px solid var(--rule);border-radius:10px}
.scroll{overflow-x:auto}table{width:100%;min-width:44rem;border-collapse:collapse}
th,td{padding:.45rem .9rem .45rem 0;text-align:left;vertical-align:top;border-top:1px solid var(--rule)}
thead th{border:0;color:var(--dim);font-size:.85rem}td small,th small{display:block;font-size:.8rem}
th[colspan]{padding:1.1rem 0 .4rem}.wide{width:42%;font-weight:400}.one{white-space:nowrap}
.tag{padding:.05rem .45rem;border-radius:1rem;background:var(--rule);color:var(--dim);font-size:.75rem;
font-weight:400;white-space:nowrap}.native{background:var(--ran-back);color:var(--ran)}
.emulated,.accepted{background:var(--warn-back);color:var(--warn)}.yanked{background:var(--bad-back);color:var(--bad)}
.command{display:flex;gap:.6rem;align-items:center;justify-content:space-between;margin:.3rem 0;font-weight:400;
padding:.3rem .3rem .3rem .6rem;background:var(--page);border-radius:6px}
body:has(#uv:checked) .pip,body:has(#pip:checked) .uv{display:none}label{margin-left:.6rem;cursor:pointer}
code{font:.8rem/1.4 ui-monospace,monospace;white-space:pre-wrap}
button,#search{border:1px solid var(--rule);border-radius:5px;background:var(--card);color:inherit;font:inherit}
button{flex:none;padding:.2rem .6rem;font-size:.8rem;cursor:pointer}
#search{width:100%;padding:.5rem .7rem;border-color:var(--dim)}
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
const search = document.getElementById("search");
if (search) {
  const plain = text => text.toLowerCase().replace(/[-_.]+/g, "-");
  const rows = [...document.querySelectorAll("tbody tr")].map(row => [row, plain(row.textContent)]);
  search.hidden = false;
  search.oninput = () => {
    const words = plain(search.value).split(/\\s+/).filter(Boolean);
    for (const [row, text] of rows) row.hidden = !words.every(word => text.includes(word));
    const count = rows.filter(([row]) => !row.hidden).length;
    document.getElementById("found").textContent = words.length ? `${count} of ${rows.length} match` : "";
  };
  addEventListener("pageshow", search.oninput);
}
"""
_SCRIPT_HASH = base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode()
_POLICY = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{_SCRIPT_HASH}'"
_ROOT = '<span class="root">INDEX</span>'
_EVIDENCE = {
    "native": "tested on its platform",
    "emulated": "tested in an emulator",
    "inspected": "checked, but never run",
    None: "no test is recorded",
}
_GPU_EVIDENCE = {"executed": "GPU code ran on a real GPU", "inspected": "GPU code was checked, but never run"}
_INSTALLERS = (
    '<p>Commands for<label><input type="radio" name="tool" id="pip" checked> pip</label>'
    '<label><input type="radio" name="tool" id="uv"> uv</label></p>'
)
_DEPENDENCIES = (
    '<p class="pip">With these, pip takes dependencies from this index too.</p>'
    '<p class="uv">With these, uv takes what this index lacks from your usual one.</p>'
)
_MOST_RELEASES, _MOST_GPUS, _MOST_PLATFORMS = 100, 5, 6
_PLAIN_REQUIREMENT = re.compile(r"[\w.-]+(\[[\w.-]+\])?", re.ASCII)


def page_location(project: str) -> str:
    return f"projects/{project}.html"


def front_page(projects: Mapping[str, Mapping[str, Any]]) -> bytes:
    """From their entries in the catalog."""
    rows = "\n".join([_project_row(name, entry["shown"], gpu="gpu" in entry) for name, entry in projects.items()])
    table = f'[[tool.uv.index]]\nname = "private"\nurl = "{_ROOT}/simple"'
    body = (
        f"<h1>Package index</h1><p>{len(projects):,} project{'s' * (len(projects) != 1)}</p><section>"
        + _command(f'pip install --index-url "{_ROOT}/simple" NAME')
        + "<p>Or, for uv, in <code>pyproject.toml</code>:</p>"
        + _command(table)
        + '</section><section><input id="search" type="search" aria-label="Search" hidden '
        + 'placeholder="Search names, summaries and platforms"><p id="found" role="status"></p>'
        + _table(("Project", "Version", "Published", "Platforms"), f"<tbody>\n{rows}\n</tbody>")
        + "</section>"
    )
    return _document("Package index", body, base="./")


def project_page(
    project: str, shown: Mapping[str, Any], ways: Mapping[Way, Files], releases: Sequence[Sequence[Row]]
) -> bytes:
    gpu = any(row["facts"].get("gpu") for files in ways.values() for _, row in files)
    headings = ("File", "Platform", *(["GPUs"] if gpu else []), "Size", "Published", "Evidence")
    groups = "\n".join(
        f'<tbody><tr><th colspan="{len(headings)}" scope="rowgroup">{escape(way.title)}{_commands(way)}</th></tr>\n'
        + "\n".join(_file_row(name, row, with_gpus=gpu) for name, row in files)
        + "</tbody>"
        for way, files in ways.items()
    )
    automatic = _command(f'wheelyard install {project} --index "{_ROOT}"')
    automatic += "<p>That finds your GPU and driver, and takes the build that fits them.</p>"
    older = len(releases[_MOST_RELEASES:])
    body = (
        f'<a href="index.html">Package index</a><h1>{project} <span>{escape(shown["version"])}</span></h1>'
        f"<p>{escape(shown['summary'])}</p><section>{automatic if gpu else ''}{_INSTALLERS}{_DEPENDENCIES}"
        f"{_table(headings, groups)}</section><section><h2>Releases</h2>"
        + _table(("Version", "Published", "Files", ""), "\n".join(map(_release_row, releases[:_MOST_RELEASES])))
        + f"<p>{f'And {older:,} older. ' if older else ''}"
        + f'<a href="simple/{project}/index.html">The page that installers read</a></p></section>'
    )
    return _document(project, body, base="../")


def _table(headings: Sequence[str], body: str) -> str:
    head = "".join(f'<th scope="col">{text}</th>' for text in headings)
    return f'<div class="scroll"><table><thead><tr>{head}</tr></thead>{body}</table></div>'


def _tag(text: str, kind: str = "") -> str:
    return f'<span class="tag {escape(kind)}">{escape(text)}</span>'


def _date(date: str) -> str:
    return f'<td class="one">{escape(date) or "&ndash;"}</td>'


def _project_row(name: str, shown: Mapping[str, Any], *, gpu: bool) -> str:
    """With spaces between its texts, for the search."""
    yanked = [f"{version} yanked" if version != shown["version"] else "yanked" for version in shown["yanked"]]
    platforms, more = shown["platforms"][:_MOST_PLATFORMS], escape(", ".join(shown["platforms"][_MOST_PLATFORMS:]))
    rest = f' <span title="{more}">and more</span><span hidden> {more}</span>' if more else ""
    return (
        f'<tr><th scope="row" class="wide"><a href="{page_location(name)}"><b>{name}</b></a> '
        f"{_tag('GPU') if gpu else ''} <small>{escape(shown['summary'])}</small></th> "
        f"<td>{' '.join([escape(shown['version']), *(_tag(text, 'yanked') for text in yanked)])}</td> "
        f"{_date(shown['date'])} <td><small>{escape(', '.join(platforms))}{rest}</small></td></tr>"
    )


def _release_row(release: Sequence[Row]) -> str:
    reasons = [row["yanked"] for row in release if is_yanked(row)]
    label = "yanked" if len(reasons) == len(release) else f"{len(reasons)} of {len(release)} files yanked"
    note = f"{_tag(label, 'yanked')} {escape('; '.join(filter(None, dict.fromkeys(reasons))))}" if reasons else ""
    version = escape(version_of(release[0]["filename"]))
    return f'<tr><td>{version}</td>{_date(date_of(release))}<td>{len(release)}</td><td class="wide">{note}</td></tr>'


def _commands(way: Way) -> str:
    # An extra's name comes from a wheel, and must not reach a shell as anything else.
    if not way.requirement or not _PLAIN_REQUIREMENT.fullmatch(way.requirement):
        return ""
    rest = f'"{_ROOT}/{way.simple}" "{way.requirement}"'
    if way.of_variants:
        return _command(f"uv pip install --preview-features wheel-variants --index-url {rest}")
    return _command(f"pip install --index-url {rest}", "pip") + _command(f"uv pip install --index {rest}", "uv")


def _file_row(project: str, row: Row, *, with_gpus: bool) -> str:
    name, evidence, gpu = row["filename"], row.get("evidence"), row["facts"].get("gpu") or {}
    notes = [f"{_tag('yanked', 'yanked')} {escape(row['yanked'])}"] if is_yanked(row) else []
    notes += (
        f"{_tag('accepted: ' + each['rule'], 'accepted')} {escape(each['message'])}" for each in row.get("accepted", ())
    )
    runs_on = gpu.get("runs_on", [])
    gpus = f"{runs_on[0]} to {runs_on[-1]}" if len(runs_on) > _MOST_GPUS else ", ".join(runs_on) or "none"
    driver = f"<small>driver {escape(str(gpu['lowest_driver']))}+</small>" if gpu.get("lowest_driver") else ""
    meanings = [_EVIDENCE.get(evidence), _GPU_EVIDENCE.get(row.get("gpu_evidence") or "") if gpu else None]
    return (
        f'<tr><td class="wide"><a href="{quote(file_location(project, name))}">{escape(name)}</a>{_small(notes)}</td>'
        f'<td class="one">{escape(platform_of(row))}</td>'
        + (f'<td title="{escape(", ".join(runs_on))}">{escape(gpus)}{driver}</td>' if with_gpus else "")
        + f'<td class="one">{format_size(row["size"])}</td>{_date(date_of([row]))}'
        + f"<td>{_tag(evidence or 'no report', evidence or '')}{_small(meanings)}</td></tr>"
    )


def _small(lines: Sequence[str | None]) -> str:
    return "".join(f"<small>{line}</small>" for line in lines if line)


def _command(html: str, installer: str = "") -> str:
    return f'<div class="command {installer}"><code>{html}</code><button hidden>Copy</button></div>'


def _document(title: str, body: str, *, base: str) -> bytes:
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f'<meta name="viewport" content="width=device-width,initial-scale=1"><base href="{base}">'
        f'<link rel="icon" href="data:,"><title>{title}</title><style>{_STYLE}</style></head>\n'
        f"<body><main>{body}</main>\n<script>{_SCRIPT}</script></body></html>\n"
    ).encode()
