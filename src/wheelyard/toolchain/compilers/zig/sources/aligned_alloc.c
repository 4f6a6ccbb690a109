/* The C++ library's aligned `new` calls this, and macOS has it only from 10.15. */
int posix_memalign(void **memory, unsigned long alignment, unsigned long size);

__attribute__((visibility("hidden"))) void *aligned_alloc(unsigned long alignment, unsigned long size) {
  void *memory = 0;
  return posix_memalign(&memory, alignment < sizeof memory ? sizeof memory : alignment, size) ? 0 : memory;
}
