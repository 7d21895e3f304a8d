/* SPDX-License-Identifier: MIT */
#ifndef TOOLS_SUMMARY_H
#define TOOLS_SUMMARY_H

/* Has a summary printed when this process, about to execute @program, ends. */
void summary_start(int device, const char *program);

void summary_print(int device, const char *program);

#endif
