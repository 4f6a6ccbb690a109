"""A model that felloe cannot run gets a clear error, and never a crash or an answer."""

import random
from contextlib import suppress

import numpy
import onnx
import pytest
from onnx import TensorProto, helper

from support.onnx_models import model_of, node, normal, small_classifier

X = {"x": [1, 3, 4, 4]}


def test_one_error_lists_all_that_is_unsupported(felloe, load):
    nodes = [
        node("Erf", "x", "a"),
        node("Erf", "a", "b"),
        node("Own", "b", "c", domain="com.example"),
        node("Relu", "c", "d", leak=0.1),
        node("Pad", "d pads", "e", mode="mirror"),
        node("MaxPool", "e", "f where", kernel_shape=[2, 2]),
        node("Cast", "where", "g", to=TensorProto.FLOAT16),
        node("Conv", "f cube", "h"),
        node("Add", "x pads", "i"),
        node("Concat", "g h i double", "y"),
    ]
    model = model_of(nodes, X, opset=8, pads=[0] * 8, cube=normal(1, 1, 1, 1, 1), double=numpy.float64(1))
    with pytest.raises(felloe.ModelError) as caught:
        load(model)
    assert str(caught.value).splitlines()[1:] == [
        "  Add with integers as its input 1 ('i')",
        "  Cast with to=float16 ('g')",
        "  Concat without the attribute axis ('y')",
        "  Conv in 3 dimensions ('h')",
        "  MaxPool with its output 1 ('f')",
        "  Pad with mode='mirror' ('e')",
        "  Relu with the attribute leak ('d')",
        "  a constant that is float64 ('double')",
        "  opset 8; export it with one from 9 to 29",
        "  the operator Erf ('a', 'b')",
        "  the operator com.example.Own ('c')",
    ]


def short_constant():
    model = model_of([node("Add", "x w", "y")], X, w=normal(4))
    model.graph.initializer[0].dims[0] = 5
    return model


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (b"", "no ONNX model"),
        (b"<html>Not found</html>", "no ONNX model"),
        (b"version https://git-lfs.example/spec/v1\n", "git lfs pull"),
        (model_of([node("Add", "x y", "a"), node("Relu", "a", "y")], X), "form a cycle: Add 'a' -> Relu 'y'"),
        (model_of([node("Relu", "ghost", "y")], X), "nothing makes the value 'ghost'"),
        (model_of([node("Relu", "x", "y"), node("Tanh", "x", "y")], X), "made twice"),
        (short_constant(), "needs 20 bytes, and has 16"),
        (model_of([node("Add", "x w", "y")], X, w=normal(3)), r"Add 'y': .* \(1, 3, 4, 4\) and \(3,\) do not fit"),
        (model_of([node("Conv", "x w", "y")], {"x": ["N", 3, 4, 4]}, w=normal(2, 2, 1, 1)), "Conv 'y': .* do not fit"),
        (model_of([node("Conv", "x w", "y", strides=[0, 1])], X, w=normal(2, 3, 1, 1)), "do not fit a kernel"),
        (model_of([node("Reshape", "x s", "y")], X, s=[5, -1]), "another number of values"),
        (model_of([node("Relu", "x", "y")], X, {"y": [1, 7]}), r"the file declares \(1, 7\)"),
        (model_of([node("Relu", "x", "y")], X, {"y": [9, 3, 4, 4]}), "the file declares"),
        (model_of([node("Gemm", "x w", "y")], X, w=normal(4, 2)), "must be matrices"),
        (model_of([node("MaxPool", "x", "y", kernel_shape=[2, 2], pads=[2] * 4)], X), "as large as its kernel"),
        (model_of([node("MaxPool", "x", "y", kernel_shape=[3, 3], ceil_mode=1, auto_pad="VALID")], X), "at once"),
        (model_of([node("Pad", "w p w", "y")], {}, w=normal(1), p=[0, 2**31 - 2]), "over the limit of 4 GiB"),
        (model_of([node("ConstantOfShape", "s", "y")], {}, s=[2**20, 2**20]), "over the limit"),
        (model_of([node("Expand", "w s", "y")], {}, w=normal(1), s=[2**31 - 1]), "over the limit of 4 GiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_it_is_refused_at_load(felloe, load, model, words):
    with pytest.raises(felloe.ModelError, match=words):
        load(model)


def test_shapes_that_only_a_run_can_tell_are_refused_then(felloe, load):
    model = load(model_of([node("Add", "a b", "y")], {"a": ["N", "M"], "b": ["K"]}))
    with pytest.raises(felloe.ModelError, match="Add 'y'"):
        model.run({"a": normal(2, 3), "b": normal(2)}, "cpu")
    with pytest.raises(felloe.ArgumentError, match=r"inputs are \['a', 'b'\], and \['a'\]"):
        model.run({"a": normal(2, 3)}, "cpu")
    with pytest.raises(felloe.ArgumentTypeError, match="float32"):
        model.run({"a": numpy.ones((2, 3)), "b": normal(3)}, "cpu")


def test_no_part_of_a_file_loads(felloe, load):
    whole = small_classifier().SerializeToString()
    for length in [*range(0, len(whole), 7), *range(len(whole) - 9, len(whole))]:
        with pytest.raises(felloe.ModelError):
            load(whole[:length])


def test_a_damaged_file_raises_only_felloes_errors(felloe, load):
    whole, dice, ran = small_classifier().SerializeToString(), random.Random(0), 0
    # Other pads make a sound model that takes gigabytes.
    pads = whole.index(numpy.array([0, 0, 0, 1, 0, 0, 1, 2]).tobytes())
    places = [*range(pads), *range(pads + 64, len(whole))]
    for _ in range(2000):
        damaged = bytearray(whole)
        for _ in range(dice.randint(1, 2)):
            damaged[dice.choice(places)] = dice.choice([0, 1, 2, 3, 7, 8, 255, dice.randrange(256)])
        with suppress(felloe.FelloeError):
            ran += bool(load(bytes(damaged)).run({"x": normal(1, 3, 17, 19)}, "cpu"))
    assert 0 < ran < 2000


def test_operators_with_senseless_arguments_raise_only_felloes_errors(felloe, load):
    from felloe._onnx.operators import OPERATORS

    dice, ran = random.Random(0), set()
    constants = {"f0": normal(), "f1": normal(3), "f2": normal(3, 3), "f4": normal(3, 3, 1, 1), "empty": normal(0)}
    constants |= {"i0": 1, "i1": [-1], "i2": [0, 2], "i8": [1, 0] * 4, "far": [2**63 - 1, -(2**63)], "grid": [[0], [1]]}
    values = {int: [-9, -1, 0, 1, 2, 7, 2**62], list: [[1], [0, 0], [2, 2], [-1, 1], [1, 1, 1, 1], [2**62] * 2]}
    for _ in range(6000):
        name = dice.choice(sorted(OPERATORS))
        schema = onnx.defs.get_schema(name, dice.choice([9, 19]) if name not in ("HardSwish", "CastLike") else 19)
        kinds = {key: {"INT": int, "INTS": list}.get(each.type.name) for key, each in schema.attributes.items()}
        wanted = [
            key for key, kind in kinds.items() if kind and (schema.attributes[key].required or dice.random() < 0.3)
        ]
        count = dice.randint(schema.min_input, min(schema.max_input, 5))
        inputs = [dice.choice([*constants, "x", "x", "x", ""]) for _ in range(count)]
        nodes = [helper.make_node(name, inputs, ["made"], **{key: dice.choice(values[kinds[key]]) for key in wanted})]
        nodes += [node("Conv", "made f4", "y")] if dice.random() < 0.2 else [node("Cast", "made", "y", to=1)]
        with suppress(felloe.FelloeError):
            load(model_of(nodes, X, opset=dice.choice([9, 19]), **constants)).run({"x": normal(1, 3, 4, 4)}, "cpu")
            ran.add(name)
    assert len(ran) > 30


@pytest.fixture
def external(tmp_path):
    """Saves a model whose weights are in `inside/weights`, and whose file may say otherwise."""

    def save(**fields):
        path, model = tmp_path / "inside/model.onnx", model_of([node("Identity", "w", "y")], {}, w=normal(4))
        path.parent.mkdir(exist_ok=True)
        onnx.save(model, path, save_as_external_data=True, location="weights", size_threshold=0)
        (tmp_path / "secret").write_bytes(bytes(16))
        (path.parent / "link").symlink_to(tmp_path / "secret")
        for entry in model.graph.initializer[0].external_data:
            entry.value = fields.get(entry.key, entry.value).format(top=tmp_path)
        path.write_bytes(model.SerializeToString())
        return path

    return save


def test_external_data_is_read_also_through_a_hubs_links(felloe, external, tmp_path):
    path = external()
    (tmp_path / "snapshot").mkdir()
    for name in ("model.onnx", "weights"):
        (tmp_path / "snapshot" / name).symlink_to(path.with_name(name))
    for each in (path, tmp_path / "snapshot/model.onnx"):
        assert felloe.load_onnx(each).run({}, "cpu")["y"].tolist() == normal(4).tolist()


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        *(({"location": place}, "outside the model's folder") for place in ("../secret", "{top}/secret", "link")),
        ({"location": "absent"}, "is missing"),
        ({"offset": "4"}, "needs 16 bytes, and has 12"),
        ({"length": "8"}, "needs 16 bytes, and has 8"),
        ({"offset": "-4"}, "cannot read"),
    ],
)
def test_bad_external_data_is_refused(felloe, external, fields, words):
    with pytest.raises(felloe.ModelError, match=words):
        felloe.load_onnx(external(**fields))
