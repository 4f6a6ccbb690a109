import pytest

from support.machine import CHECKOUT
from support.projects import PROJECT, write_files
from support.splits import LIBRARY, gpu_wheel, members_of
from wheelyard import BadInputError, CheckFailedError, plan_wheels, split_wheels
from wheelyard.gpu.arch import GpuSet, cmake_spelling, parse_archs, pytorch_spelling
from wheelyard.gpu.split.named.naming import PartNaming
from wheelyard.pipeline.built_code import check_built_code
from wheelyard.pipeline.plan import plan_jobs
from wheelyard.project.model import open_project

USUAL = {"toolkit": '"12.9"', "architectures": '["8.6", "12.0+PTX"]'}


def project_with(folder, name="cu12", **keys):
    table = "\n".join(f"{key.replace('_', '-')} = {value}" for key, value in (USUAL | keys).items())
    return write_files(folder, {"pyproject.toml": f"{PROJECT}[tool.wheelyard.cuda.{name}]\n{table}\n"})


def jobs_of(folder, targets=(), cuda=("all",)):
    with open_project(folder) as project:
        return plan_jobs(project, targets, (), cuda)


@pytest.mark.parametrize(
    ("given", "cmake", "pytorch"),
    [
        (["8.6", "86", "sm_86", "SM86"], "86-real", "8.6"),
        (["8.0+PTX;9.0a 10.0f,12.0"], "80;90a-real;100f-real;120-real", "8.0+PTX;9.0a;10.0f;12.0"),
        (["86-real", "86-virtual", "75-virtual"], "75-virtual;86", "7.5+PTX;8.6+PTX"),
    ],
)
def test_spellings_for_build_systems(given, cmake, pytorch):
    assert (cmake_spelling(parse_archs(given)), pytorch_spelling(parse_archs(given))) == (cmake, pytorch)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"targets": '["ppc64le"]'}, r"cuda\.cu12\.targets: There is no CUDA for linux-ppc64le: NVIDIA dropped POWER"),
        ({"targets": '["macos-arm64"]'}, "no CUDA for macos-arm64: NVIDIA's last toolkit for macOS"),
        ({"targets": "[]"}, "names no target"),
        ({"architectures": "[8.6, 12.0]"}, "Put it in quotes"),
        ({"architectures": "86"}, "Put it in quotes"),
        ({"architectures": "[]"}, "No GPU architecture is named"),
        ({"architectures": '["8.6", "ampere"]'}, "'ampere' is not a GPU architecture"),
        ({"architectures": '["3.5"]'}, "CUDA 12.9 cannot compile for 3.5"),
        ({"toolkit": '"12.1"'}, "Choose from: 11.8, 12.9, 13.0"),
        ({"toolkit": "12.9"}, "Put it in quotes"),
        ({"toolkit": '"11.8"'}, 'compiler = "nvrtc"'),
        ({"extra_architectures": '{ aarch64 = ["8.7"] }'}, "linux-aarch64 is not among"),
        ({"part_dir": '"../parts"'}, "not a folder inside a wheel"),
        ({"part_dir": '"/parts"'}, "not a folder inside a wheel"),
        ({"name": "Cu_12"}, "cannot name a variant"),
        ({"toolkit": '"13.0"', "architectures": '"10.1"'}, "calls the GPU 10.1 by the number 11.0"),
        ({"libraries": '["cublass"]'}, "Did you mean 'cublas'"),
        ({"libraries": '"cublas"', "compiler": '"nvrtc"'}, "only with nvcc"),
        ({"local_version": '"+cu12"'}, "cannot follow the"),
        ({"build_requires": '["torch 2.8"]'}, "not a requirement"),
        ({"layout": '"dropin"'}, "drop-in"),
        ({"per_ach": "true"}, "per-arch"),
    ],
)
def test_bad_variant_names_cause_and_mend(tmp_path, keys, words):
    with pytest.raises(BadInputError, match=words):
        plan_wheels(project_with(tmp_path, **keys))


def test_variants_are_built_only_when_asked_for(tmp_path):
    project = project_with(tmp_path, targets='["aarch64", "windows"]')
    assert [job.label for job in jobs_of(project, cuda=())] == ["linux-x86_64"]
    assert [(job.label, job.base) for job in jobs_of(project, ["ppc64le", "windows"], ["CU12"])] == [
        ("linux-ppc64le", None),
        ("windows-amd64", None),
        ("windows-amd64 cu12", "windows-amd64"),
    ]
    assert {job.target.name for job in jobs_of(project)} == {"linux-aarch64", "windows-amd64"}


@pytest.mark.parametrize(
    ("targets", "cuda", "words"),
    [
        (["ppc64le"], ["cu12"], "NVIDIA dropped POWER"),
        (["windows"], ["all"], "Its targets are: linux-x86_64"),
        ([], ["cu21"], "no CUDA variant 'cu21'"),
    ],
)
def test_a_variant_that_cannot_be_built_is_refused(tmp_path, targets, cuda, words):
    with pytest.raises(BadInputError, match=words):
        jobs_of(project_with(tmp_path), targets, cuda)


def test_per_arch_gives_a_job_for_each_gpu(tmp_path):
    _, *jobs = jobs_of(project_with(tmp_path, per_arch="true", architectures='"9.0 9.0a 12.0+PTX"'))
    assert [(job.label, cmake_spelling(job.variant.archs)) for job in jobs] == [
        ("linux-x86_64 cu12-sm90", "90-real;90a-real"),
        ("linux-x86_64 cu12-sm120", "120"),
    ]


def planned(project, **options):
    wheels = plan_wheels(project, cuda=["all"], pythons=["3.12"], **options)
    return [f"{each.folder}/{each.file_name}".replace("cp312-cp312-manylinux_2_28_", "") for each in wheels]


def test_the_other_layouts_need_no_cpu_build_and_follow_the_targets(tmp_path):
    project = project_with(tmp_path)
    assert planned(project, layout="drop-in", targets=["aarch64", "ppc64le"]) == [
        "/demo-1.0-ppc64le.whl",
        "sm86/demo-1.0-1sm86-aarch64.whl",
        "sm120/demo-1.0-1sm120-aarch64.whl",
    ]
    assert planned(project, layout="variants") == [
        "/demo-1.0-x86_64-cu12.*_sm86.whl",
        "/demo-1.0-x86_64-cu12.*_sm120.whl",
        "/demo-1.0-x86_64.whl",
    ]


def test_a_matrix_of_variants_has_names_that_differ(tmp_path):
    tables = {"a": 'local-version = "PT2-8"', "b": 'layout = "drop-in"', "c": 'layout = "drop-in"'}
    text = "".join(
        f'[tool.wheelyard.cuda.{n}]\ntoolkit = "12.9"\narchitectures = "8.6"\n{t}\n' for n, t in tables.items()
    )
    assert planned(write_files(tmp_path, {"pyproject.toml": PROJECT + text})) == [
        "sm86/demo-1.0+pt2.8-1sm86-x86_64.whl",
        "b-sm86/demo-1.0-1b_sm86-x86_64.whl",
        "c-sm86/demo-1.0-1c_sm86-x86_64.whl",
    ]
    assert [job.offered for job in jobs_of(tmp_path, cuda=())] == [()]
    with pytest.raises(BadInputError, match="would have the same name"):
        planned(tmp_path, layout="variants")


@pytest.mark.parametrize(
    ("keys", "options", "words"),
    [
        ({"local_version": '"cu12"'}, {"layout": "named"}, "must have its common wheel's version"),
        ({"per_arch": "true"}, {"layout": "variants"}, "no whole wheel for pip"),
        ({}, {"targets": ["aarch64"]}, "or pass --layout drop-in"),
        ({"libraries": '"nccl"', "targets": '"windows"'}, {}, "no nccl for windows-amd64"),
        ({"architectures": '"10.0f"', "targets": '"windows"'}, {}, "has no 10.0f"),
        ({"libraries": '"nccl"'}, {"builder": "cibuildwheel"}, "cibuildwheel cannot be given"),
    ],
)
def test_a_plan_lists_nothing_that_a_build_would_refuse(tmp_path, keys, options, words):
    with pytest.raises(BadInputError, match=words):
        planned(project_with(tmp_path, **keys), **options)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"targets": ["windows"]}, r"(?s)Microsoft's C\+\+ ABI.*--builder cibuildwheel on Windows"),
        ({"targets": ["aarch64"], "toolchain": "zig"}, r"(?s)libstdc\+\+.*--toolchain gcc"),
    ],
)
def test_a_torch_extension_is_refused_at_once_where_it_cannot_link(options, words):
    with pytest.raises(CheckFailedError, match=words):
        plan_wheels(CHECKOUT / "examples/torch-softclip", **options)
    assert plan_wheels(CHECKOUT / "examples/saxpy", **options)


def test_a_torch_that_only_other_targets_need_is_no_obstacle(tmp_path):
    system = """[build-system]\nrequires = ["torch; sys_platform == 'linux'"]\n"""
    project = write_files(tmp_path, {"pyproject.toml": system + PROJECT, "setup.py": "CppExtension"})
    assert plan_wheels(project, targets=["windows"])


def test_the_engines_parts():
    def parts(target):
        names = (wheel.file_name for wheel in plan_wheels(CHECKOUT / "engine", targets=[target], cuda=["all"]))
        return {name.partition("-")[0].removeprefix("felloe_") for name in names} - {"felloe"}

    assert len(parts("windows")) == 7 + 12 + 7
    assert parts("x86_64") == parts("windows")
    assert parts("aarch64") - parts("windows") == {"cu12_sm87", "cu13_sm110"}


def built_code(folder, *codes):
    _, job = jobs_of(project_with(folder))
    return check_built_code(gpu_wheel(folder, codes), job.variant)


def test_built_code_is_compared_with_the_request(tmp_path):
    assert built_code(tmp_path, "sm_86", "sm_120", "compute_120") == []
    (finding,) = built_code(tmp_path, "sm_75", "sm_86", "sm_120", "compute_120")
    assert "also has sm_75" in finding.message
    with pytest.raises(CheckFailedError, match=f"{LIBRARY} lacks sm_86, compute_120.*It has sm_80, sm_120"):
        built_code(tmp_path, "sm_80", "sm_120")


@pytest.mark.parametrize(
    ("member", "placed"),
    [
        ("demo/parts/libgpu.so", "demo/parts/cu12-sm86/libgpu.so"),
        ("demo/lib/libgpu.so", "demo/parts/cu12-sm86/lib/libgpu.so"),
        ("demo.libs/libgpu.so", "demo/parts/cu12-sm86/demo.libs/libgpu.so"),
        ("libgpu.so", "demo/parts/cu12-sm86/libgpu.so"),
        ("demo-1.0.data/scripts/tool", "demo-1.0.data/scripts/tool"),
    ],
)
def test_where_a_parts_member_goes(member, placed):
    assert PartNaming(variant="cu12", folder="demo/parts/").place(member, GpuSet((86,))) == placed


def test_parts_with_a_folder_share_no_file(tmp_path):
    options = {"layout": "named", "variant": "old", "part_dir": "demo/parts", "architectures": ["7.5,8.6"]}
    _, *parts = split_wheels([gpu_wheel(tmp_path)], tmp_path / "out", **options).wheels
    assert [[name for name in members_of(part.path) if ".dist-info/" not in name] for part in parts] == [
        ["demo/parts/old-sm75/libgpu.so"],
        ["demo/parts/old-sm86/libgpu.so"],
    ]
    clashing = gpu_wheel(tmp_path, files={"demo/parts/libgpu.so": members_of(gpu_wheel(tmp_path))[LIBRARY]})
    with pytest.raises(BadInputError, match="would both move to"):
        split_wheels([clashing], tmp_path / "out", **options)
