use crate::config::Mode;
use crate::graph::{Graph, Node};

/// Which of the two servers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Place {
    Source,
    Destination,
}

impl Place {
    pub fn sends(self, mode: Mode) -> bool {
        (self == Self::Source) != (mode == Mode::Restore)
    }

    /// Returns the job's tables that a run in this mode uses on this side.
    pub fn needs(self, graph: &Graph, mode: Mode) -> impl Iterator<Item = &Node> {
        graph.tables.iter().filter(move |node| match (self, mode) {
            (Self::Destination, Mode::Purge) => false,
            (Self::Destination, _) | (_, Mode::Restore) => node.moves,
            (Self::Source, _) => true,
        })
    }
}
