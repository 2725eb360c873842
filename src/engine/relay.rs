//! Carries a batch's rows from one server to the other a page at a time, reading each while the last is written.

use super::Setback;
use super::copy::Copier;
use super::route::Links;
use super::session::Session;
use crate::graph::TableId;
use crate::row::Tuples;

/// A page above this has a very large row, and memory is kept for one of those at a time.
const MOST_BYTES_TO_READ_PAST: usize = 4 << 20;

pub async fn relay(
    Links { from, to, .. }: &mut Links,
    copier: &mut Copier<'_>,
    most_bytes: usize,
    mut read: impl AsyncFnMut(&mut Session) -> Result<Option<(TableId, Tuples)>, Setback>,
) -> Result<(), Setback> {
    let mut next = read(from).await?;
    while let Some((table, rows)) = next {
        within_budget(copier.bytes, most_bytes)?;
        to.allow_for(copier.bytes + rows.size(), from).await?;
        let reads_ahead = rows.size() < MOST_BYTES_TO_READ_PAST;
        let read_ahead = async |from: &mut Session| match reads_ahead {
            true => read(from).await.map(Some),
            false => Ok(None),
        };
        let (ahead, ()) = from.beside(read_ahead, copier.copy(to, table, rows)).await?;
        next = match ahead {
            Some(next) => next,
            None => read(from).await?,
        };
    }
    Ok(())
}

pub fn within_budget(bytes: usize, most_bytes: usize) -> Result<(), Setback> {
    if bytes > most_bytes { Err(Setback::Unfit("it is above the budget of bytes".to_owned())) } else { Ok(()) }
}
