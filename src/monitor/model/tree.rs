//! A tree's shape, checked once so that the viewers can index it freely.

use super::{Look, NodeView};
use crate::monitor::wire::{TreeNode, TreeStructure};

/// At least one node, in document order: a node is followed by its descendants.
pub struct Tree {
    /// The run that this tree belongs to.
    pub run: u64,
    /// The ID of the main tree.
    pub main_tree: String,
    /// The nodes. The first is the root.
    pub nodes: Vec<TreeNode>,
    depths: Vec<usize>,
    ends: Vec<usize>,
}

impl Tree {
    /// Returns `None` unless the nodes form one tree in document order.
    pub fn new(structure: TreeStructure) -> Option<Self> {
        let TreeStructure { run, main_tree, nodes, .. } = structure;
        if nodes.first()?.parent != -1 {
            return None;
        }
        let mut depths = vec![0; nodes.len()];
        let mut ends = vec![nodes.len(); nodes.len()];
        let mut open = vec![0];
        for (index, node) in nodes.iter().enumerate().skip(1) {
            let parent = usize::try_from(node.parent).ok()?;
            while *open.last()? != parent {
                ends[open.pop()?] = index;
            }
            depths[index] = open.len();
            open.push(index);
        }
        Some(Self { run, main_tree, nodes, depths, ends })
    }

    /// The node's parent, or `None` for the root.
    pub fn parent(&self, node: usize) -> Option<usize> {
        usize::try_from(self.nodes[node].parent).ok()
    }

    /// How many ancestors the node has.
    pub fn depth(&self, node: usize) -> usize {
        self.depths[node]
    }

    /// The index after the node's last descendant.
    pub fn end(&self, node: usize) -> usize {
        self.ends[node]
    }

    /// The node's children, in order.
    pub fn children(&self, node: usize) -> impl Iterator<Item = usize> {
        let inside = move |child: usize| (child < self.ends[node]).then_some(child);
        std::iter::successors(inside(node + 1), move |&child| inside(self.ends[child]))
    }

    /// The node's name and ID, or its ID alone.
    pub fn label(&self, node: usize) -> String {
        let TreeNode { id, name, .. } = &self.nodes[node];
        if name.is_empty() || name == id { id.clone() } else { format!("{name} ({id})") }
    }

    /// The nodes that explain what the tree does: the tips of the running paths, or else the node
    /// where the root's failure began.
    pub fn deciding(&self, views: &[NodeView]) -> Vec<usize> {
        let runs = |node: usize| views[node].look == Look::Running;
        let tips: Vec<_> = (0..views.len()).filter(|&node| runs(node) && !self.children(node).any(runs)).collect();
        if !tips.is_empty() || views[0].look != Look::Failure {
            return tips;
        }
        // A sequence stops at its first failure and a fallback after its last, so whichever child
        // failed most recently is the cause. Later children may still show older failures.
        let cause = |&node: &usize| {
            let failed = self.children(node).filter(|&child| views[child].look == Look::Failure);
            failed.max_by_key(|&child| views[child].changed_by)
        };
        std::iter::successors(Some(0), cause).last().into_iter().collect()
    }
}
