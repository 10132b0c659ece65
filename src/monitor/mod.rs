//! Viewers of a running tree. They know the executor only through its topics.

pub mod wire;
