//! Deletes a batch's rows by key, children first, within the transaction that locked them.

use itertools::Itertools;

use super::Setback;
use super::session::Session;
use super::shape::Shape;
use super::survey::Survey;
use super::verify::Verified;
use super::walk::Harvest;
use crate::config::Mode;
use crate::mysql::ident;
use crate::row::{Access, Lock, Lookup, Matcher, Projection, Ranges, Tuples};

/// The most rows that one request deletes, so that each has an answer soon.
const MOST_IN_A_REQUEST: usize = 20_000;

/// What allows a delete.
#[derive(Clone, Copy)]
pub enum Warrant<'a> {
    Copied(&'a Verified),
    Purge,
}

/// Gives the number of DELETE statements. The caller commits.
pub async fn families(
    from: &mut Session,
    shape: &Shape,
    survey: &Survey,
    warrant: Warrant<'_>,
    most_in_a_statement: Option<usize>,
) -> Result<u32, Setback> {
    match warrant {
        Warrant::Copied(verified) => {
            assert_eq!(verified.rows(), survey.harvest.rows() as u64, "the proof is of other rows")
        }
        Warrant::Purge => assert_eq!(shape.mode, Mode::Purge, "only a purge deletes without a copy"),
    }
    let mut deletion = Deletion::default();
    for layer in survey.layers.iter().rev() {
        deletion
            .add(from, &shape.members[&layer.table].from.access, layer.keys(&survey.harvest), most_in_a_statement)
            .await?;
    }
    deletion.send(from).await?;
    if shape.mode != Mode::Restore {
        confirm_no_children(from, shape, &survey.harvest).await?;
    }
    Ok(deletion.sent)
}

/// `keys` is a condition that names the rows.
pub fn statement(access: &Access, keys: &str) -> String {
    let rows = access.rows_through(&access.key_index, access.layout.key_fields(), keys, None, Lock::Update);
    format!("DELETE {} FROM {rows}", ident(&access.layout.table))
}

/// DELETE statements on their way, each with the number of rows that it must delete.
#[derive(Default)]
pub struct Deletion<'a> {
    waiting: Vec<(&'a Access, String, usize)>,
    rows: usize,
    sent: u32,
}

impl<'a> Deletion<'a> {
    pub async fn add(
        &mut self,
        session: &mut Session,
        access: &'a Access,
        keys: impl Iterator<Item = &[u8]>,
        most_in_a_statement: Option<usize>,
    ) -> Result<(), Setback> {
        let most_keys = access.most_keys(&access.key_index, access.layout.key_fields(), Lock::Update);
        let matcher = Matcher {
            most_keys: most_keys.min(most_in_a_statement.unwrap_or(usize::MAX)),
            ..access.key_matcher(Ranges::Locking(4))
        };
        for keys in &keys.chunks(MOST_IN_A_REQUEST) {
            for condition in matcher.conditions(keys) {
                self.waiting.push((access, statement(access, &condition.sql), condition.keys));
                self.rows += condition.keys;
            }
            if self.rows >= MOST_IN_A_REQUEST {
                self.send(session).await?;
            }
        }
        Ok(())
    }

    pub async fn send(&mut self, session: &mut Session) -> Result<(), Setback> {
        let mut expected = self.waiting.iter();
        for (request, count) in session.server.requests(self.waiting.iter().map(|(_, sql, _)| sql.clone())) {
            let deleted = session.execute(request).await?;
            for (place, (access, _, rows)) in expected.by_ref().take(count).enumerate() {
                let deleted = deleted.get(place).copied().unwrap_or(0);
                if deleted != *rows as u64 {
                    return Err(Setback::Fatal(format!(
                        "a DELETE from {} took {deleted} rows where {rows} were locked, and was rolled back: look for a trigger that changes them",
                        access.layout.table
                    )));
                }
            }
        }
        self.sent += self.waiting.len() as u32;
        self.waiting.clear();
        self.rows = 0;
        Ok(())
    }
}

/// Without a constraint, a parent's lock does not keep new children out.
async fn confirm_no_children(from: &mut Session, shape: &Shape, harvest: &Harvest) -> Result<(), Setback> {
    for step in shape.steps.iter().filter(|step| !step.backed) {
        // A locking read, so that it waits for a child that is not committed yet.
        let lookup = Lookup { limit: Some(1), ..shape.children(step, Projection::Links, Lock::Share) };
        let mut reader = lookup.read(Tuples::clone(&harvest.links[step.link]));
        while let Some(rows) = from.next_page(&mut reader).await? {
            if !rows.is_empty() {
                return Err(Setback::Busy(format!(
                    "a row joined its family meanwhile, through {}",
                    shape.graph.describe(&step.edge)
                )));
            }
        }
    }
    Ok(())
}
