/* Sums up what of a HIP unit decides the code and the messages of clang's back end.
 *
 * The code follows from the unoptimised module. The source's name, and the offsets that only
 * messages use, are left out of that.
 *
 * The module does not show whether a warning would be printed, which also depends on where the
 * function stands, and any declaration of a template may be that place. So if a `#pragma
 * diagnostic` names any warning but a listed one of the front end, the sum has the whole
 * preprocessed text, without its line numbers. Otherwise, if the module has assembly, it has the
 * system headers. They hide the assembler's warnings, but no others of the back end.
 */
#pragma once

#include "common/digest.h"

/* `module` is LLVM IR as text. With `with_places`, nothing is left out of it. False if the back end
 * might read a file for it. */
MUST_CHECK bool clang_form_digest(struct bytes module, struct bytes text, bool with_places,
                                  struct digest *digest);
