//! Copies a batch's rows one page at a time, reading the next page while the previous one is being written.

use crate::archive::BatchWriter;
use crate::engine::connections::Connections;
use crate::error::BatchError;
use crate::graph::TableId;
use crate::row::Tuples;
use crate::session::Session;

/// A page of this size contains a very large row. Nothing is read ahead of it, so that only one such row is in memory
/// at a time.
const READ_AHEAD_MAX_BYTES: usize = 4 << 20;

pub async fn copy_pages(
    Connections { from, to, .. }: &mut Connections,
    writer: &mut BatchWriter<'_>,
    max_bytes: usize,
    mut read: impl AsyncFnMut(&mut Session) -> Result<Option<(TableId, Tuples)>, BatchError>,
) -> Result<(), BatchError> {
    let mut next = read(from).await?;
    while let Some((table, rows)) = next {
        check_byte_limit(writer.bytes, max_bytes)?;
        writer.allow_time_for(rows.size(), to.copies(), from).await?;
        let reads_ahead = rows.size() < READ_AHEAD_MAX_BYTES;
        let read_ahead = async |from: &mut Session| match reads_ahead {
            true => read(from).await.map(Some),
            false => Ok(None),
        };
        let (ahead, ()) = from.while_waiting_for(read_ahead, writer.write(to.copies(), table, rows)).await?;
        next = match ahead {
            Some(next) => next,
            None => read(from).await?,
        };
    }
    Ok(())
}

pub fn check_byte_limit(bytes: usize, max_bytes: usize) -> Result<(), BatchError> {
    if bytes > max_bytes { Err(BatchError::CannotMove("the batch has too many bytes".to_owned())) } else { Ok(()) }
}
