# SPDX-License-Identifier: GPL-2.0
# UDP capture against size, from the series that "report" writes.
#
# usage: gnuplot capture.gnuplot

set terminal svg size 960,720 font "sans,12" background "white" noenhanced
set output "capture.svg"

colours = "#999999 #000000 #0072b2"
do for [i = 1:3] {
	set linetype i linecolor rgb word(colours, i) linewidth 1.5 pointtype i pointsize 0.6
}
set for [i = 1:2] linetype i dashtype 2

set xlabel "bytes"
set logscale x 2
set xtics (64, 512, 1472, 8972)
set xrange [50:11000]
set grid ytics linecolor rgb "#dddddd"
set key below horizontal samplen 2 font ",10"

keys = "lossless_rate pause_loss loss receive_load"
array titles[4] = ["Highest rate with no loss", "Loss at that rate, with a pause of 100 ms", \
	"Loss at the tuned socket's rate", "Reader's CPU at the tuned socket's rate"]

set multiplot layout 2,2 title "UDP capture, emulated"
do for [panel = 1:4] {
	set title titles[panel]
	if (panel == 1) {
		set ylabel "thousands a second"
		set yrange [0:*]
	} else {
		set ylabel "per cent"
		set yrange [-2:102]
	}
	plot for [i = 2:4] "capture-".word(keys, panel).".dat" \
		using 1:(column(i) * (panel == 1 ? 0.001 : 100)) with linespoints \
		linetype i - 1 title columnhead(i)
}
