/* A conversion function is named after its type, so there __func__ can hold the path that clang
 * gives to a type without a name. Everywhere else it is an identifier or an operator's sign. */
#pragma once

#include "common/buf.h"

/* False only if no __func__ or __FUNCTION__ of the preprocessed text can lie in a conversion
 * function. That is taken to last from the word `operator` to the next semicolon outside its
 * braces, or to the end of the enclosing ones. Any text that cannot be followed so far gives true.
 */
bool conversions_may_ask_name(const struct buf *text);
