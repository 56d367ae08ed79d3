/* Linked into each program that is built with sanitizers. AddressSanitizer measures the whole text
 * for each strstr(), so a loop over the matches in preprocessed text would take quadratic time. */

const char *__asan_default_options(void);

const char *__asan_default_options(void)
{
    return "intercept_strstr=0";
}
