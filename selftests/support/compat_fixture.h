/* SPDX-License-Identifier: GPL-2.0 */
/* The fixtures of the compat_* tests. A case finds self->s in place, connected to self->peer. */
#ifndef SELFTESTS_COMPAT_FIXTURE_H
#define SELFTESTS_COMPAT_FIXTURE_H

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>

#include "compat.h"
#include "kselftest_harness.h"

/* Makes NAME_pair. The parent does the teardown, as it keeps its privileges and namespaces. */
#define COMPAT_FIXTURE(name)								\
	FIXTURE(name##_pair) {								\
		int s, peer;								\
		unsigned long long migrations;						\
	};										\
	FIXTURE_VARIANT(name##_pair) {							\
		bool migrated;								\
		int family, type;							\
	};										\
	FIXTURE_SETUP(name##_pair)							\
	{										\
		self->migrations = compat_migrations();					\
		compat_begin(variant->migrated);					\
		ASSERT_TRUE(compat_connect(&compat_network, variant->family,		\
					   variant->type, &self->s, &self->peer));	\
	}										\
	FIXTURE_TEARDOWN_PARENT(name##_pair)						\
	{										\
		EXPECT_EQ(variant->migrated, compat_migrations() > self->migrations);	\
	}										\
	struct compat_takes_semicolon

/* The last arguments are the family and the type. */
#define COMPAT_VARIANTS(name, label, ...)						\
	FIXTURE_VARIANT_ADD(name##_pair, label##_plain) { false, __VA_ARGS__ };		\
	FIXTURE_VARIANT_ADD(name##_pair, label##_migrated) { true, __VA_ARGS__ };	\
	struct compat_takes_semicolon

#endif
