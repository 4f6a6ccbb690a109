project: scipy-openblas32
version: "0.3.34.481.6"
# By Conan's os and arch, and then the C library if it is musl.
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
  Linux-x86:
    platform: manylinux_2_28_i686
    sha256: 81c5d92bafa1ce82120cab4fa7ee1b9ec56d27ada5737959623a8e1e79d04b48
  Linux-s390x:
    platform: manylinux_2_28_s390x
    sha256: dd8e1dc84745c859122c59769a330b4840f03accfff395f0b7255fc8e7bc6f00
  Linux-riscv64:
    platform: manylinux_2_39_riscv64
    sha256: d0051b23296dd89fe64b3985f522492c91d3ea67f8e88a9e2c508bbc7718532f
  Linux-x86_64-musl:
    platform: musllinux_1_2_x86_64
    sha256: 0a2e722fddda87561006f74a568ea680fe185733f753d29cf17358aa09d3f3b0
  Linux-armv8-musl:
    platform: musllinux_1_2_aarch64
    sha256: 927aff4880e330fb68a46166bd856e591eca7fea4f6941ee74dfa51439188f33
  Macos-armv8:
    platform: macosx_11_0_arm64
    sha256: e193d935c0f0392232b168c4a42dc7089aba275f1239671ef6b17103fe5fbc5a
  Macos-x86_64:
    platform: macosx_11_0_x86_64
    sha256: 5265d7eed1475a6b711695fd1f5c2d247a793e5e150b0ced2bbbfbfa88add6c4
  Windows-armv8:
    platform: win_arm64
    sha256: 7f6bc579885d4ba1209974177277aeac7f1d9638c3bbe5a7efac172b80be2061
  Windows-x86_64:
    platform: win_amd64
    sha256: cac5235c66b11772d973d341da347acb87495bd6de35caa042c512f61772ac47
