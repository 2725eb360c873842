//! Looking before a run: previews of what it would take.

pub use crate::engine::{
    Failure, Family, FamilyTable, HeldReason, Place, Preview, PreviewRequest, Pull, TablePreview, Whereabouts, family,
    find, preview,
};
