# The tree that events and states refer to. Latched; sent when a run begins.

uint64 run
string tree
string main_tree
# In document order with subtrees expanded: a node is followed by its descendants.
TreeNode[] nodes
