//! Looking before a run: previews of what it would take.

pub use crate::engine::{Failure, HeldReason, Preview, PreviewRequest, Pull, TablePreview, preview};
