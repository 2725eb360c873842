//! Looking before a run: previews of what it would take, and plans, which freeze one for review.
//!
//! The verdicts on a plan and the gate that binds runs to it are in [`crate::store::plans`].

mod build;
mod contents;
mod dossier;
mod estimate;
mod lookup;
mod record;
mod restorable;
mod upkeep;

pub use build::build;
pub use contents::{Contents, Definition};
pub use dossier::Dossier;
pub use estimate::Estimate;
pub use lookup::{Listing, look_up};
pub use record::Record;
pub use restorable::{Restorable, restorable};
pub use upkeep::{Look, pending, refresh};

// The dashboard reads the source through these, and has no other way to the engine.
pub use crate::engine::{
    Failure, Family, LEEWAY_PERCENT, Place, Preview, PreviewRequest, Whereabouts, family, find, find_in, preview,
};
