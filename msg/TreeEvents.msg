# A batch of status changes, in order.

uint64 run
# The changes of a run are numbered from 0, and this is the number of events[0].
uint64 first
# Changes since the previous batch that were not sent: nobody listened, or they came too fast.
uint64 dropped
NodeEvent[] events
