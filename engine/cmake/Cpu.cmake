# Gives the felloe target its CPU device.

target_sources(felloe PRIVATE
  devices/cpu/activation.c
  devices/cpu/conv2d.c
  devices/cpu/driver.c
  devices/cpu/lrn.c
  devices/cpu/pool2d.c
  devices/cpu/softmax.c
)
include(cmake/Blas.cmake)
