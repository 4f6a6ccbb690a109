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
  Macos-armv8:
    platform: macosx_11_0_arm64
    sha256: e193d935c0f0392232b168c4a42dc7089aba275f1239671ef6b17103fe5fbc5a
  Macos-x86_64:
    platform: macosx_11_0_x86_64
    sha256: 5265d7eed1475a6b711695fd1f5c2d247a793e5e150b0ced2bbbfbfa88add6c4
  Windows-x86_64:
    platform: win_amd64
    sha256: cac5235c66b11772d973d341da347acb87495bd6de35caa042c512f61772ac47
