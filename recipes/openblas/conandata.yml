project: scipy-openblas32
version: "0.3.34.481.6"
# By Conan's os and arch.
wheels:
  Linux-x86_64:
    platform: manylinux_2_28_x86_64
    sha256: 39441e1d14e4606bfef29e4ba2460ac81da1f31de08b47e39944167867fb7511
  Linux-armv8:
    platform: manylinux_2_28_aarch64
    sha256: 4692c659e2c4bd1546c10f481aebb256beb600d3db3e76a25393fd50e71926ff
  Linux-ppc64le:
    platform: manylinux_2_28_ppc64le
    sha256: 722a297066853dbf44ce4f8df254e6f0a9932a3cdfc48930d8216541748465a7
