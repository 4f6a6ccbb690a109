"""The way into `bundle`. It is above the builders, as a dependency's sdist may need one."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from packaging.utils import InvalidName, canonicalize_name

from wheelyard.deploy.bundle.earlier import Earlier
from wheelyard.deploy.bundle.gpu import Splitting
from wheelyard.deploy.bundle.run import Bundle, Order, write_bundle
from wheelyard.deploy.probe.describe import describe_machine
from wheelyard.errors import BadInputError
from wheelyard.index.client import Index
from wheelyard.progress import Progress
from wheelyard.resolver.request import read_request
from wheelyard.resolver.requirements import parse_requirements


def bundle_packages(
    requirements: Iterable[str],
    output: str | Path,
    *,
    files: Iterable[str | Path] = (),
    index: str | Path | None = None,
    profile: str | Path | None = None,
    target: str | None = None,
    python_version: str | None = None,
    gpu: str | None = None,
    driver: str | None = None,
    split: bool = False,
    shrink: bool = False,
    modify_licensed: bool = False,
    exclude: Iterable[str] = (),
    build: Iterable[str] = (),
    since: str | Path | None = None,
    progress: Progress | None = None,
) -> Bundle:
    """Write a bundle into the folder `output`, which is new, empty or an earlier bundle: all of it, or nothing.

    It is for the machine that `profile` or the four arguments after it describe; by default, this one. A project that
    `index` has comes from there alone, and others from the user's configured indexes. With `split`, fat wheels are
    pruned for the machine's GPUs; `shrink` and `modify_licensed` are those of `split_wheels`, and imply it. The
    projects in `exclude` are left out, with what only they need.
    Each of `files` is a requirements file, a pylock.toml or a uv.lock. The projects in `build`, or "all", are built
    from their sdists where no wheel fits. With `since`, an old bundle's bundle.json, only what changed is written.
    """
    places, shown = [files] if isinstance(files, str | Path) else list(files), progress or Progress()
    typed, folder = parse_requirements(requirements, with_files=bool(places)), Path(output).resolve()
    machine = describe_machine(profile=profile, target=target, python_version=python_version, gpu=gpu, driver=driver)
    splitting = (
        Splitting(shrink=shrink, modify_licensed=modify_licensed) if split or shrink or modify_licensed else None
    )
    excluded = _names(exclude, "--exclude")
    for each in (each for each in typed if canonicalize_name(each.name) in excluded):
        raise BadInputError(f"{each.name} is both asked for and excluded.", "Drop one of the two.")
    if splitting and not machine.capabilities():
        raise BadInputError(
            f"--split prunes for the machine's GPUs. {machine.gpu_problem or 'It has none.'}",
            "Name them with --gpu, like --gpu 8.6; or leave out --split.",
        )

    def build_sdist(sdist: Path, scratch: Path, private: Index | None) -> Path:
        # Few bundles need the builders, which are slow to import.
        from wheelyard.pipeline.dependency import build_dependency

        return build_dependency(sdist, scratch, machine, private, shown)

    order = Order(
        request=read_request(typed, places, machine, excluded),
        folder=folder,
        machine=machine,
        index=index,
        splitting=splitting,
        excluded=excluded,
        buildable=_names(build, "--build"),
        earlier=None if since is None else Earlier(Path(since), folder),
    )
    return write_bundle(order, build_sdist, shown)


def _names(texts: Iterable[str], flag: str) -> set[str]:
    names: set[str] = set()
    for word in (word for text in ([texts] if isinstance(texts, str) else texts) for word in text.split(",")):
        try:
            names.add(canonicalize_name(word.strip(), validate=True))
        except InvalidName as error:
            raise BadInputError(f"{flag} takes a project's name, and {word!r} is none.", "Give no version.") from error
    return names
