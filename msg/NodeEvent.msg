# A node's status or reason changed.

builtin_interfaces/Time stamp
uint64 tick
# An index into TreeStructure.nodes, and that node's ID.
uint32 node
string id
# IDLE, RUNNING, SUCCESS, FAILURE or SKIPPED. IDLE after RUNNING is a halt.
string status
string reason
# The index of the node whose failure this one has just hidden, or -1.
int32 hides
