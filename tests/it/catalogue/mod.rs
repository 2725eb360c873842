//! Every type of column and of key, with values for it.

pub mod columns;
pub mod keys;
