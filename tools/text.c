// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#include "text.h"
#include "util.h"

#define ESCAPE_LENGTH	4

struct figure format_bytes(uint64_t bytes)
{
	const char *prefix = "KMGTPE";
	double value = (double)bytes / 1024;
	struct figure figure;

	for (; value >= 1024; prefix++)
		value /= 1024;
	if (bytes < 1024)
		snprintf(figure.text, sizeof(figure.text), "%" PRIu64 " B", bytes);
	else
		snprintf(figure.text, sizeof(figure.text), "%.1f %ciB", value, *prefix);
	return figure;
}

struct figure format_share(uint64_t part, uint64_t whole)
{
	struct figure figure = { "-" };

	if (whole)
		snprintf(figure.text, sizeof(figure.text), "%u%%",
			 (unsigned int)(100 * (double)part / (double)whole));
	return figure;
}

char *escape_for_utf8(const char *text)
{
	static locale_t utf8;
	char *safe = xcalloc(strlen(text) + 1, ESCAPE_LENGTH), *next = safe;
	locale_t usual;

	utf8 = utf8 ?: newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
	usual = uselocale(utf8);
	while (*text) {
		wchar_t wide;
		int length = mbtowc(&wide, text, MB_CUR_MAX);

		if (length > 0 && iswprint(wide)) {
			next = mempcpy(next, text, length);
			text += length;
		} else {
			next += sprintf(next, "\\x%02x", (unsigned char)*text++);
		}
	}
	uselocale(usual);
	return safe;
}

bool read_text(const char *path, char *text, size_t size)
{
	FILE *file = fopen(path, "re");
	size_t length;

	if (!file)
		return false;
	length = fread(text, 1, size - 1, file);
	fclose(file);
	text[length && text[length - 1] == '\n' ? length - 1 : length] = '\0';
	return length;
}
