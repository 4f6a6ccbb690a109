function sum_in_fortran(count) result(total) bind(c)
  use ieee_arithmetic
  use iso_c_binding
  use omp_lib
  integer(c_int), value :: count
  real(c_double) :: total
  character(20) :: text
  integer :: step
  total = 0
  call omp_set_num_threads(2)
  !$omp parallel do reduction(+:total)
  do step = 1, count
    total = total + step
  end do
  write (text, '(F8.2)') total
  read (text, *) total
  if (ieee_is_nan(total)) total = 0
end function
