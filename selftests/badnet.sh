#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The cases of badnet.c in eager mode, which the library chooses as it starts.
# shellcheck source=scripts/netns.sh
. "$(dirname "$0")/../scripts/netns.sh"

exec "$splitstack" run --eager -- "$build/selftests/badnet"
