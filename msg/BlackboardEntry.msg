# A blackboard entry that has a value.

# The index of the SubTree node that owns the entry, or -1 for the root blackboard.
int32 scope
string key
# JSON, with long arrays and texts shortened.
string value
