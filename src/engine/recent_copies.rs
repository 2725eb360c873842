//! Notices an archive that goes back in time during a run, as it does when it is loaded from an older dump.

use std::cell::RefCell;
use std::collections::VecDeque;

use super::route::Route;
use super::session::Session;
use super::shape::Shape;
use super::walk::Harvest;
use super::{Setback, trail};
use crate::mysql::ErrorClass;
use crate::row::{KeySet, Lock, Projection, Ranges};
use crate::store::locks::MOST_WORKERS;

/// One root of each of the latest batches. A dump that is older than a batch lacks its root.
#[derive(Default)]
pub struct RecentCopies(RefCell<VecDeque<Vec<u8>>>);

impl RecentCopies {
    pub fn add(&self, harvest: &Harvest) {
        let mut roots = self.0.borrow_mut();
        roots.extend(harvest.root_keys().last().map(<[u8]>::to_vec));
        // Every worker's last batch is among them.
        if roots.len() > MOST_WORKERS {
            roots.pop_front();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.borrow().is_empty()
    }

    /// Starts a transaction on the side that rows go to, and confirms in the same request that it has those roots.
    pub async fn begin(&self, to: &mut Session, shape: &Shape, route: &Route) -> Result<(), Setback> {
        let keys: KeySet = self.0.borrow().iter().map(Vec::as_slice).collect();
        if keys.is_empty() || !shape.mode.copies_to_archive() {
            return to.execute("BEGIN").await.map(drop);
        }
        let (root, mut found) = (shape.root(), 0);
        let access = &root.target().placed.access;
        let counts = access.key_matcher(Ranges::Never).conditions(keys.iter()).into_iter();
        let counts = counts.map(|keys| format!("SELECT COUNT(*) FROM {} WHERE {}", access.through_key(), keys.sql));
        let statements = ["BEGIN".to_owned()].into_iter().chain(counts);
        match to.for_each(statements, |answer| answer.parse(0).map(|count: usize| found += count)).await {
            Err(setback) if setback.is(ErrorClass::Missing) => return Err(lost(&format!("table {}", root.name()))),
            counted => counted?,
        }
        if found == keys.len() {
            return Ok(());
        }
        // Another job's restore, or a newer copy, may have taken one out.
        let present: KeySet = to.present(access.by_key(Projection::Links, Lock::None), &keys).await?.iter().collect();
        let gone: KeySet = keys.iter().filter(|key| !present.contains(key)).collect();
        let trails = trail::trails(to, &route.history, root.name(), &gone, None).await?;
        match gone.iter().zip(trails).find(|(_, trail)| trail.removal.is_none() || !trail.copies.is_empty()) {
            Some((key, _)) => Err(lost(&format!("row {} of {}", root.layout.key_text(key), root.name()))),
            None => {
                self.0.borrow_mut().retain(|key| !gone.contains(key));
                Ok(())
            }
        }
    }
}

fn lost(what: &str) -> Setback {
    Setback::Lost(format!(
        "the archive no longer has {what}, although this run committed copies there. It may have been loaded from an older \
         dump, or have failed over to a server that was behind"
    ))
}
