/* Finds the certificates of the authorities that the system trusts. */
#pragma once

/* The file that holds them all, wherever the distribution keeps it. NULL if there is none, as in
 * many minimal images. */
const char *authorities_bundle(void);
