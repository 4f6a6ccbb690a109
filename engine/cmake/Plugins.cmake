# The OpenCL and CUDA plug-ins.
