"""Reading an ONNX file, and making it a list of calls to a device."""
