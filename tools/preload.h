/* SPDX-License-Identifier: MIT */
#ifndef TOOLS_PRELOAD_H
#define TOOLS_PRELOAD_H

/* The library's path, to be freed: beside this executable, or where it is installed. */
char *preload_find(void);

/* Has the programs that this process executes load the library, unless they already would. */
void preload_add(void);

/* Takes every copy of the library out of LD_PRELOAD, and keeps the other entries. */
void preload_remove(void);

/* Ends the program, saying why, if preload_add() would fail. */
void preload_check(void);

#endif
