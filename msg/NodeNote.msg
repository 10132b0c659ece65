# What a node has to say beyond its status.

uint32 node
string reason
# An action's newest feedback, as JSON with long arrays shortened.
string feedback
# Seconds since a running leaf started.
float64 running_for
# How many of this node's failures a decorator has hidden in this run.
uint64 hidden_failures
