//! Looking before a run: previews of what it would take.

mod restorable;

pub use restorable::restorable;

pub use crate::engine::{
    Failure, Family, FamilyTable, HeldReason, Place, Preview, PreviewRequest, Pull, TablePreview, Whereabouts, family,
    find, find_in, preview,
};
