/* SPDX-License-Identifier: MIT */
#ifndef TOOLS_ATTACH_TABLE_H
#define TOOLS_ATTACH_TABLE_H

#include <stdbool.h>

/* Lists the attachments that the caller may see. */
void attach_table_print(int device, bool json);

#endif
