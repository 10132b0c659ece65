# One node of a tree.

# The parent's index, or -1 for the root.
int32 parent
# The node's type. For a subtree, the ID of the tree that it calls.
string id
# The `name` attribute, or empty.
string name
# Action, Condition, Control, Decorator or SubTree.
string kind
uint32 line
# The other attributes, as written.
Entry[] ports
