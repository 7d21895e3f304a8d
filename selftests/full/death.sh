#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# 10,000 SIGKILLs and SIGSTOPs at random moments, and as many again on a shortcut.
# A reader gets a quarter of that.

# shellcheck source=scripts/netns.sh
. "$(dirname "$0")/../../scripts/netns.sh"

SPLITSTACK_TEST_SIGNALS=10000 exec "$build/selftests/safety/process" \
	-t signals_at_random_moments -t signals_on_a_shortcut \
	-t signals_to_a_reader -t signals_to_a_shortcuts_reader
