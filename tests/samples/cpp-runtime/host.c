/* A C program that loads libraries, as Python does: host CHECK local|global|alone */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

int main(int count, char **words) {
    bool alone = !strcmp(words[2], "alone");
    void *neighbour = alone ? NULL : dlopen("./neighbour.so", RTLD_NOW | (strcmp(words[2], "global") ? 0 : RTLD_GLOBAL));
    void *library = alone || neighbour ? dlopen("./library.so", RTLD_NOW) : NULL;
    if (!library) {
        puts(dlerror());
        return 2;
    }
    void *check = dlsym(library, words[1]);
    return !((bool (*)(void *))(check ? check : dlsym(neighbour, words[1])))(library);
}
