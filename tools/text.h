/* SPDX-License-Identifier: MIT */
/* Text for people, and from the kernel's small files. */
#ifndef TOOLS_TEXT_H
#define TOOLS_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct figure {
	char text[24];
};

/* "999 B", "1.5 KiB". */
struct figure format_bytes(uint64_t bytes);

/* Rounded down, so that "100%" means all; "-" if @whole is 0. */
struct figure format_share(uint64_t part, uint64_t whole);

/* A copy, to be freed, with \xNN for each byte that is not part of printable UTF-8. */
char *escape_for_utf8(const char *text);

/* The start of a file as a string, less one newline at its end. */
bool read_text(const char *path, char *text, size_t size);

#endif
