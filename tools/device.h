/* SPDX-License-Identifier: MIT */
#ifndef TOOLS_DEVICE_H
#define TOOLS_DEVICE_H

/* Opens the module's device, close-on-exec. Gives the descriptor, or -errno. */
int device_open(void);

/* Says why device_open() gave @error and how to mend it, then @consequence unless NULL. */
void device_explain(int error, const char *consequence);

/* For commands that cannot do without the module: the descriptor, or explain and exit. */
int device_require(const char *consequence);

#endif
