/* SPDX-License-Identifier: MIT */
/* Whether the library can reach a program, or has reached a process. */
#ifndef TOOLS_PROGRAM_H
#define TOOLS_PROGRAM_H

#include <stdbool.h>
#include <stdint.h>

struct finding {
	const char *problem;	/* completes "the program ..."; NULL if there is none */
	const char *remedy;
	bool suits_module;	/* the problem is only the library's */
};

/*
 * The file that execvp() would run for @name, which for a script is its
 * interpreter. To be freed; NULL if there is none.
 */
char *program_find(const char *name);
struct finding program_examine(const char *path);

bool process_exists(uint32_t pid);
struct finding process_examine(uint32_t pid);
/* False if @device is not open. */
bool process_is_attached(int device, uint32_t pid);

/* To be freed; NULL if the process is gone or hidden. It may hold any byte. */
char *process_name(uint32_t pid);

#endif
