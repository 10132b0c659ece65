# All that a viewer needs in order to join late. Latched. While it has a subscriber, it is sent
# once a second, and up to ten times a second while the tree changes.

uint8 IDLE=0
uint8 RUNNING=1
uint8 SUCCESS=2
uint8 FAILURE=3
uint8 SKIPPED=4

builtin_interfaces/Time stamp
uint64 run
# This state includes every change with a lower number (see TreeEvents.first).
uint64 next_event
# By node: its status now.
uint8[] status
# By node: how it last ended. IDLE if it never ran, runs now, or was halted.
uint8[] result
NodeNote[] notes
BlackboardEntry[] blackboard
