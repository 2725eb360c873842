//! Exports checkpoints as CSV, streamed a page at a time.

use actix_web::HttpResponse;
use actix_web::http::header::ContentDisposition;
use actix_web::web::{Bytes, Data};
use futures_util::{StreamExt, stream};

use super::job_or_run::JobOrRun;
use super::queries::CheckpointQuery;
use super::{App, Problem};
use crate::store::PageRequest;
use crate::store::ledger::Checkpoint;

const PAGE_SIZE: usize = 1000;
const CSV_HEADER: &[u8] = b"batch,run,pass,mode,state,first_key,last_key,roots,rows,bytes,digest,\
    discover_ms,copy_ms,verify_ms,delete_ms,locked_ms,created_at,completed_at\n";

pub fn checkpoints(app: Data<App>, job_or_run: JobOrRun, query: CheckpointQuery) -> HttpResponse {
    let pages = stream::try_unfold(
        (app, job_or_run, Some(PageRequest::newest(PAGE_SIZE))),
        move |(app, job_or_run, slice)| async move {
            let Some(slice) = slice else { return Ok::<_, Problem>(None) };
            let page = query.read(&app.store, &job_or_run, slice).await?;
            let next = page.next.map(|before| PageRequest { before: Some(before), ..slice });
            Ok(Some((lines(&page.items), (app, job_or_run, next))))
        },
    );
    HttpResponse::Ok()
        .content_type("text/csv; charset=utf-8")
        .insert_header(ContentDisposition::attachment("checkpoints.csv"))
        .streaming(stream::iter([Ok(Bytes::from_static(CSV_HEADER))]).chain(pages))
}

fn lines(batches: &[Checkpoint]) -> Bytes {
    let mut csv = csv::WriterBuilder::new().has_headers(false).from_writer(Vec::new());
    for batch in batches {
        let identity = (batch.id, batch.run_id, batch.pass_id, batch.mode, batch.state);
        let keys = (escape_formula(&batch.first_key), escape_formula(&batch.last_key));
        let counts = (batch.root_count, batch.row_count, batch.byte_count, &batch.digest);
        let line = (identity, keys, counts, *batch.timings, batch.created_at, batch.completed_at);
        csv.serialize(line).expect("plain data is written to memory");
    }
    csv.into_inner().expect("plain data is written to memory").into()
}

/// A key can contain any text, and a spreadsheet would evaluate one that starts like a formula.
fn escape_formula(key: &str) -> String {
    let is_formula = key.trim_start().starts_with(['=', '+', '-', '@']) && key.parse::<i128>().is_err();
    if is_formula { format!("'{key}") } else { key.to_owned() }
}
