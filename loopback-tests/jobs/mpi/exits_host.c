/* usage: exits_host LIBRARY MOMENT [close]   Runs exits.c from a library. It links no MPI itself. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
    void *library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    int (*enter)(const char *) = NULL;
    if (!library) { return fprintf(stderr, "%s\n", dlerror()); }
    *(void **)&enter = dlsym(library, "enter");
    const int status = enter(argv[2]);
    if (argc > 3) { dlclose(library); }
    return status;
}
