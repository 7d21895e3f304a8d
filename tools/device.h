/* SPDX-License-Identifier: MIT */
#ifndef TOOLS_DEVICE_H
#define TOOLS_DEVICE_H

#include <stdbool.h>

#include "uapi/splitstack.h"

/* Opens the module's device, close-on-exec. Gives the descriptor, or -errno. */
int device_open(void);

/* Says why device_open() gave @error and how to fix it, then @consequence unless NULL. */
void device_explain(int error, const char *consequence);

/* For commands that cannot do without the module: the descriptor, or explain and exit. */
int device_require(const char *consequence);

/* An ioctl that ends the program when it fails, saying that it cannot do @what. */
void device_ask(int device, unsigned long request, void *argument, const char *what);

/* Whether splitstack is enabled on the host, after any change in @flags. */
struct splitstack_host device_host(int device, __u32 flags);

/* SPLITSTACK_FEATURE_* */
__u64 device_features(int device);

#define DEVICE_TOO_OLD	"the loaded module is older than the library"
bool device_suits_library(int device);

#endif
