#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# 10,000 SIGKILLs and SIGSTOPs at random moments.

# shellcheck source=scripts/netns.sh
. "$(dirname "$0")/../../scripts/netns.sh"

SPLITSTACK_TEST_SIGNALS=10000 exec "$build/selftests/process" -t signals_at_random_moments
