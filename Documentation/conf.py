# SPDX-License-Identifier: GPL-2.0
"""Sphinx's settings, for "make html"."""

project = "splitstack"
highlight_language = "none"
html_show_copyright = False
