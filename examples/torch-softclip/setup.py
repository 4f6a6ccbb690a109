import os

from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CppExtension, CUDAExtension

if os.environ.get("FORCE_CUDA") == "1":
    extension = CUDAExtension("softclip._ops", ["csrc/cpu.cpp", "csrc/cuda.cu"])
else:
    extension = CppExtension("softclip._ops", ["csrc/cpu.cpp"])

setup(packages=["softclip"], ext_modules=[extension], cmdclass={"build_ext": BuildExtension})
