# What the executor is doing. Latched; sent on change and once a second.

builtin_interfaces/Time stamp
# Names one run of one tree. A swap or a restart begins a new run. 0: no tree.
uint64 run
# The tree's path or URL as it was given; for XML text, the ID of its main tree.
string tree
# IDLE, RUNNING, SUCCESS, FAILURE or SKIPPED.
string status
bool paused
# The paths of the running leaves, each with its ID.
string[] running
# Why the tree waits, or why it failed.
string message
# Goals that were halted and have not been seen to end.
string[] unconfirmed_cancels

# Ticks of this run.
uint64 ticks
# Scheduled ticks that were missed since the node started.
uint64 overruns
float64 tick_rate
# Seconds, over the last second or two.
float64 tick_duration_mean
float64 tick_duration_max
float64 tick_lateness_max
