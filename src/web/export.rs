//! Checkpoints as CSV, streamed a page at a time.

use actix_web::HttpResponse;
use actix_web::http::header::ContentDisposition;
use actix_web::web::{Bytes, Data};
use futures_util::{StreamExt, stream};

use super::owner::Owner;
use super::queries::CheckpointQuery;
use super::{App, Problem};
use crate::store::Slice;
use crate::store::checkpoints::Checkpoint;

const ROWS_AT_ONCE: usize = 1000;
const HEADINGS: &[u8] = b"batch,run,pass,mode,state,first_key,last_key,roots,rows,bytes,digest,\
    discover_ms,copy_ms,verify_ms,delete_ms,locked_ms,created_at,completed_at\n";

pub fn checkpoints(app: Data<App>, owner: Owner, query: CheckpointQuery) -> HttpResponse {
    let pages =
        stream::try_unfold((app, owner, Some(Slice::newest(ROWS_AT_ONCE))), move |(app, owner, slice)| async move {
            let Some(slice) = slice else { return Ok::<_, Problem>(None) };
            let page = query.read(&app.store, &owner, slice).await?;
            let next = page.next.map(|before| Slice { before: Some(before), ..slice });
            Ok(Some((lines(&page.items), (app, owner, next))))
        });
    HttpResponse::Ok()
        .content_type("text/csv; charset=utf-8")
        .insert_header(ContentDisposition::attachment("checkpoints.csv"))
        .streaming(stream::iter([Ok(Bytes::from_static(HEADINGS))]).chain(pages))
}

fn lines(batches: &[Checkpoint]) -> Bytes {
    let mut csv = csv::WriterBuilder::new().has_headers(false).from_writer(Vec::new());
    for batch in batches {
        let identity = (batch.id, batch.run_id, batch.pass_id, batch.mode, batch.state);
        let keys = (as_text(&batch.first_key), as_text(&batch.last_key));
        let counts = (batch.root_count, batch.row_count, batch.byte_count, &batch.digest);
        let line = (identity, keys, counts, *batch.timings, batch.created_at, batch.completed_at);
        csv.serialize(line).expect("plain data is written to memory");
    }
    csv.into_inner().expect("plain data is written to memory").into()
}

/// A key can be a user's text, which a spreadsheet would run if it started like a formula.
fn as_text(key: &str) -> String {
    let is_formula = key.trim_start().starts_with(['=', '+', '-', '@']) && key.parse::<i128>().is_err();
    if is_formula { format!("'{key}") } else { key.to_owned() }
}
