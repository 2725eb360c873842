//! Says where a root is now, by looking at both sides, and which batches moved it.

use std::rc::Rc;

use serde::Serialize;

use super::family::Place;
use super::member::describe;
use super::session::{Role, Session};
use super::{Failure, Setback};
use crate::config::{Config, Job};
use crate::mysql::ErrorClass;
use crate::row::{Access, Layout, Lock, Projection, Tuples};
use crate::store::Store;
use crate::store::trail::Move;

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct Whereabouts {
    pub job: String,
    pub table: String,
    /// As the database spells it, where it has the row.
    pub key: String,
    pub in_source: bool,
    pub in_archive: bool,
    /// Latest first.
    pub moves: Vec<Move>,
}

/// Fails with [`Failure::Usage`] if the text cannot be a key of the job's root table.
pub async fn find(store: &Store, config: &Config, job: &Job, text: &str) -> Result<Whereabouts, Failure> {
    let (source, archive) =
        tokio::try_join!(look(config, job, Place::Source, text), look(config, job, Place::Archive, text))?;
    let (in_source, in_archive) =
        (source.as_ref().is_some_and(|seen| seen.there), archive.as_ref().is_some_and(|seen| seen.there));
    let Some(Seen { key, text, .. }) = [source, archive].into_iter().flatten().max_by_key(|seen| seen.there) else {
        return Err(Failure::Other(format!("table {} is on neither side", job.root_table)));
    };
    let mut moves = Vec::new();
    if store.open_existing().await?
        && let Some(job_id) = store.job_id(&job.name).await?
    {
        moves = store.moves_of_root(job_id, &text).await?;
        if moves.is_empty() && in_archive {
            moves.extend(store.move_of_row(job_id, &job.root_table, &key).await?);
        }
    }
    Ok(Whereabouts { job: job.name.clone(), table: job.root_table.clone(), key: text, in_source, in_archive, moves })
}

/// One answer for each of the jobs whose root table can have such a key. Fails with [`Failure::Usage`] if none can.
pub async fn find_in(store: &Store, config: &Config, jobs: &[&Job], text: &str) -> Result<Vec<Whereabouts>, Failure> {
    let (mut found, mut misfit) = (Vec::new(), None);
    for job in jobs {
        match find(store, config, job, text).await {
            Err(failure @ Failure::Usage(_)) => misfit = Some(failure),
            whereabouts => found.push(whereabouts?),
        }
    }
    misfit.filter(|_| found.is_empty()).map_or(Ok(found), Err)
}

struct Seen {
    key: Vec<u8>,
    text: String,
    there: bool,
}

/// `None` where the side has no such table, as the archive of a job that only purges has not.
async fn look(config: &Config, job: &Job, place: Place, text: &str) -> Result<Option<Seen>, Setback> {
    let looked = async {
        let side = place.route(config).from;
        let mut session = Session::open(&side, Role::Scanner, None).await?;
        let (table, _) = describe(&mut session, &side.endpoint.database, &[&job.root_table]).await?.remove(0);
        let layout = Rc::new(Layout::new(&table, None, &job.primary_key, &[])?);
        let (access, mut asked) = (Access::new(layout.clone(), &table, session.server)?, Tuples::default());
        layout.parse_key(text, &mut asked).map_err(Setback::BadKey)?;
        let mut reader = access.by_key(Projection::Links, Lock::None).read(asked.clone());
        let rows = session.next_page(&mut reader).await?.unwrap_or_default();
        session.close().await;
        let key = rows.last().unwrap_or(asked.get(0));
        Ok(Seen { key: key.to_vec(), text: layout.key_text(key), there: !rows.is_empty() })
    };
    match looked.await {
        Err(Setback::Database { error, .. }) if error.class == ErrorClass::Missing => Ok(None),
        seen => seen.map(Some),
    }
}
