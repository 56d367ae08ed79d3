/* Stands in for libFuzzer in the normal build: runs every input in the folder that it is given. */
#include "fuzz.h"

#include "common/file.h"
#include "common/path.h"

#include <stdio.h>

int main(int argc, char **argv)
{
    AUTO(arena) arena = {0};
    struct strings names;
    LLVMFuzzerInitialize(&argc, &argv);
    REQUIRE(argc == 2 && dir_list(&arena, argv[1], &names, NULL) && names.count);
    EACH (name, &names) {
        AUTO(buf) input = {0};
        fprintf(stderr, "%s\n", *name);
        REQUIRE(file_read(path_join(&arena, argv[1], *name), &input, NULL));
        LLVMFuzzerTestOneInput((const uint8_t *)input.data, input.size);
    }
    return 0;
}
