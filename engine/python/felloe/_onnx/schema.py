"""The part of onnx.proto that felloe reads, so that it needs neither the onnx package nor generated code."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# NAME=NUMBER:TYPE, with * for a repeated field. Packed floats are read as bytes, or protobuf would make
# Python's of them one by one.
_MESSAGES = {
    "Model": "ir_version=1:int64 graph=7:Graph opset_import=8:*Opset",
    "Opset": "domain=1:bytes version=2:int64",
    "Graph": "node=1:*Node initializer=5:*Tensor input=11:*Port output=12:*Port sparse_initializer=15:*Sparse",
    "Sparse": "values=1:Tensor",
    "Node": "input=1:*bytes output=2:*bytes name=3:bytes op_type=4:bytes attribute=5:*Attribute domain=7:bytes",
    "Attribute": "name=1:bytes f=2:float i=3:int64 s=4:bytes t=5:Tensor floats=7:*float ints=8:*int64 type=20:int32",
    "Tensor": "dims=1:*int64 data_type=2:int32 float_data=4:*bytes int32_data=5:*int32 int64_data=7:*int64 "
    "name=8:bytes raw_data=9:bytes external_data=13:*Entry data_location=14:int32",
    "Entry": "key=1:bytes value=2:bytes",
    "Port": "name=1:bytes type=2:Type",
    "Type": "tensor_type=1:TensorType",
    "TensorType": "elem_type=1:int32 shape=2:Shape",
    "Shape": "dim=1:*Size",
    "Size": "dim_value=1:int64 dim_param=2:bytes",
}
# By their numbers in TensorProto.DataType.
TYPE_NAMES = {
    1: "float32", 2: "uint8", 3: "int8", 4: "uint16", 5: "int16", 6: "int32", 7: "int64", 8: "string", 9: "bool",
    10: "float16", 11: "float64", 12: "uint32", 13: "uint64", 14: "complex64", 15: "complex128", 16: "bfloat16",
}  # fmt: skip


def _model_class() -> Any:
    field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="onnx.proto")
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for text in fields.split():
            name, number, kind = text.replace("=", ":").split(":")
            label = field.LABEL_REPEATED if kind.startswith("*") else field.LABEL_OPTIONAL
            added = message.field.add(name=name, number=int(number), label=label)
            if (kind := kind.lstrip("*")) in _MESSAGES:
                added.type, added.type_name = field.TYPE_MESSAGE, f".{kind}"
            else:
                added.type = getattr(field, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(file.SerializeToString())
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Model"))


ModelProto = _model_class()


def text(data: bytes) -> str:
    return data.decode(errors="backslashreplace")


def type_name(number: int) -> str:
    return TYPE_NAMES.get(number, f"ONNX's type {number}")
