#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A thousand cycles of load, traffic and unload.

SPLITSTACK_TEST_CYCLES=1000 exec "$(dirname "$0")/../memory/limits.sh"
