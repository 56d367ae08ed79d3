/* Prints how Cubby reads each argument as an option of nvcc: "NAME flag", "NAME value" or
 * "ARGUMENT unknown". */
#include "client/drivers/nvcc_classes.h"

#include <stdio.h>

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        const char *value = NULL;
        const struct nvcc_option *option = nvcc_classes_find(argv[i], &value);
        if (option && !value)
            printf("--%s %s\n", option->name, option->takes_value ? "value" : "flag");
        else
            printf("%s unknown\n", argv[i]);
    }
    return 0;
}
