"""ONNX's own tests of the operators that felloe has."""

import importlib
import re
import warnings

import numpy
import pytest
from onnx import TensorProto, defs, numpy_helper
from onnx.backend.test.loader import load_model_tests

from support.machine import CHECKOUT

PAGE = (CHECKOUT / "engine/docs/onnx.md").read_text()


@pytest.fixture(scope="module")
def operators(felloe):
    return {"Constant", *importlib.import_module("felloe._onnx.operators").OPERATORS}


@pytest.fixture(scope="module")
def cases(operators):
    """Those that take and give a float32 tensor first."""
    with warnings.catch_warnings(action="ignore"):
        every = load_model_tests(kind="node")

    def is_ours(graph):
        types = {ports[0].type.tensor_type.elem_type for ports in (graph.input, graph.output) if ports}
        return types == {TensorProto.FLOAT} and all(each.op_type in operators for each in graph.node)

    return [case for case in every if is_ours(case.model.graph)]


def array_of(value):
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else numpy.asarray(value)


def test_each_case_passes_or_is_refused_at_load_and_listed(felloe, load, device, cases):
    refused, wrong = set(), {}
    for case in cases:
        try:
            model = load(case.model)
        except felloe.ModelError as error:
            assert "does not support" in str(error), case.name
            refused.add(case.name.removeprefix("test_"))
            continue
        for inputs, expected in case.data_sets:
            outputs = model.run(dict(zip(model.inputs, map(array_of, inputs), strict=True)), device)
            for found, wanted in zip(map(numpy.asarray, outputs.values()), map(array_of, expected), strict=True):
                if found.shape != wanted.shape or not numpy.allclose(found, wanted, case.rtol, case.atol, True):
                    wrong[case.name] = found, wanted
    assert wrong == {}
    listed = PAGE.partition("### ONNX's own tests")[2].partition("\n#")[0]
    assert refused == set(re.findall(r"`(\w+)`", listed.partition("|")[2]))
    assert f"{len(cases) - len(refused)} of the {len(cases)} " in listed


def test_the_page_names_every_operator(operators):
    table = PAGE.partition("## Operators")[2].partition("\n#")[0]
    assert {word for word in re.findall(r"\b[A-Z]\w+", table) if defs.has(word)} == operators
