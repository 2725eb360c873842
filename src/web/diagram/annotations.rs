use std::collections::HashMap;

use crate::config::Mode;

/// The extra information to show on the diagram. The maps are keyed by table name.
#[derive(Debug, Clone, Default)]
pub struct Annotations {
    pub rows: HashMap<String, u64>,
    /// How many checks fail.
    pub failures: HashMap<String, usize>,
    /// If the diagram is for one mode, its boxes leave out the step that the mode does not have.
    pub mode: Option<Mode>,
}
