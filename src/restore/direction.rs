//! Finds and checks a batch's rows before a restore writes any of them. The preview of a restore does the same.

use std::rc::Rc;

use async_trait::async_trait;
use itertools::Itertools;

use super::displaced_children::Displaced;
use super::former_relations::FormerRelations;
use super::integrity::{CheckResult, Integrity};
use super::obstacles::Obstacles;
use super::other_jobs::OtherJobs;
use super::{missing_roots, shared_rows, unrestorable_values};
use crate::archive::{self, Archive};
use crate::config::{Config, Filter, Job, Mode};
use crate::engine::discover::{Archiving, Direction, Discovery, RootSource, WalkOptions};
use crate::error::{BatchError, Failure};
use crate::graph::{Graph, ROOT};
use crate::row::Tuples;
use crate::schema::{self, Event};
use crate::session::Session;
use crate::store::sources::Source;
use crate::store::{BatchId, JobId, Progress, RestoreSelection, RunOptions};
use crate::tables::joins::End;
use crate::tables::{ResolvedJob, graph_in_archive};
use crate::wording::pluralize;

/// The direction in which a run with this mode and these options moves rows.
pub fn direction_for(
    config: &Config,
    job: &Job,
    source: Option<&Source>,
    mode: Mode,
    options: &RunOptions,
) -> Result<Box<dyn Direction>, Failure> {
    let selection = match (mode, &options.restore) {
        (Mode::Restore, Some(selection)) => selection.clone(),
        (Mode::Restore, None) | (_, Some(_)) => {
            return Err(Failure::Usage(
                "a restore must say which rows to restore, and no other mode accepts such a selection".to_owned(),
            ));
        }
        (_, None) => return Ok(Box::new(Archiving::new(job, mode))),
    };
    let filter = match &selection {
        RestoreSelection::Where(condition) => Some(parse_condition(condition)?),
        _ => None,
    };
    Ok(Box::new(Restoring {
        selection,
        filter,
        accepts_changed: options.accept_changed,
        graph: graph_in_archive(job),
        all_jobs: config.jobs.values().map(Graph::new).collect(),
        archive: Archive::new(config, source),
        source_location: config.source.endpoint.location(),
        checks: Checks::default(),
    }))
}

pub(super) fn parse_condition(condition: &str) -> Result<Filter, Failure> {
    Filter::parse(condition).map_err(|problem| Failure::Usage(format!("--where: {problem}")))
}

struct Restoring {
    selection: RestoreSelection,
    filter: Option<Filter>,
    accepts_changed: bool,
    graph: Graph,
    /// The config's jobs, which all share the archive.
    all_jobs: Vec<Graph>,
    archive: Rc<Archive>,
    /// The source's address and schema.
    source_location: String,
    checks: Checks,
}

/// These are loaded together with the job's tables.
#[derive(Default)]
struct Checks {
    other_jobs: OtherJobs,
    obstacles: Obstacles,
    /// This and the following checks need the batch history, so they are empty if there are no tracking tables.
    integrity: Option<Integrity>,
    former_relations: FormerRelations,
    displaced: Displaced,
}

#[async_trait(?Send)]
impl Direction for Restoring {
    fn filter(&self) -> Option<&Filter> {
        self.filter.as_ref()
    }

    fn named_roots(&self) -> Option<RootSource<'static>> {
        match &self.selection {
            RestoreSelection::Keys(keys) => Some(RootSource::Keys(keys.clone())),
            RestoreSelection::Run(run) => Some(RootSource::Run { run: *run, before: BatchId(i64::MAX) }),
            RestoreSelection::Where(_) => None,
        }
    }

    async fn resolve(
        &mut self,
        job_id: Option<JobId>,
        from: &mut Session,
        to: Option<&mut archive::Connection>,
    ) -> Result<ResolvedJob, BatchError> {
        let source = to.expect("a restore checks its destination");
        let mut resolved =
            ResolvedJob::load(Mode::Restore, self.graph.clone(), from, async |tables| source.describe(tables).await)
                .await?;
        let source = source.session();
        detect_insert_triggers(&mut resolved, source).await?;
        let other_jobs = OtherJobs::load(&mut resolved, &self.all_jobs, from, source).await?;
        self.checks = Checks { other_jobs, obstacles: Obstacles::load(&resolved, source).await?, ..Checks::default() };
        if let Some(job_id) = job_id {
            let archive = &mut self.archive.on(from);
            self.checks.integrity = Some(Integrity::new(job_id, &self.source_location, self.accepts_changed));
            self.checks.former_relations = FormerRelations::load(&mut resolved, job_id, archive, source).await?;
            self.checks.displaced = Displaced::load(archive, &resolved).await?;
        }
        Ok(resolved)
    }

    async fn discover<'a>(
        &self,
        from: &mut Session,
        to: Option<&mut archive::Connection>,
        options: WalkOptions<'a>,
        roots: &Tuples,
    ) -> Result<Discovery<'a>, BatchError> {
        let (source, resolved) = (to.expect("a restore checks its destination"), options.resolved);
        let (other_jobs, history) = (&self.checks.other_jobs, self.checks.integrity.as_ref().map(|_| &self.archive));
        let (discovered, stuck) = shared_rows::walk(from, source, history, other_jobs, options, roots).await?;
        if self.filter.is_none() {
            missing_roots::skip(history, from, source, options, roots, &discovered).await?;
        }
        let mut discovery = Discovery::new(resolved, discovered);
        (discovery.stuck, discovery.waiting_end) = (stuck, End::Child);
        discovery.cycle_remedy = "If you need these rows, copy them from the archive by hand";
        discovery.needs_row_links |= resolved.has_shared_rows() || !other_jobs.is_empty();
        self.check_rows(from, source, resolved, &mut discovery).await?;
        Ok(discovery)
    }

    fn checks_destination(&self) -> bool {
        true
    }

    /// The rows that have been restored are no longer in the archive, so starting again repeats nothing.
    fn keeps_checkpoint(&self) -> bool {
        false
    }

    /// A row that two archived root rows share is restored with the second of them, so their batches must not overlap.
    fn is_sequential(&self, resolved: &ResolvedJob) -> bool {
        resolved.has_shared_rows()
    }

    fn how_to_resume(&self) -> &'static str {
        "Start the same restore again"
    }

    fn shortfall(&self, progress: &Progress, resumed: bool) -> Option<String> {
        let restored = match progress.rows {
            0 => "Nothing was restored".to_owned(),
            rows => format!("Restored {}", pluralize(rows, "row")),
        };
        if progress.roots_held > 0 {
            let (skipped, table) = (pluralize(progress.roots_held, "row"), &self.graph.tables[ROOT].name);
            Some(match progress.rows {
                0 => format!("{restored}, because the run skipped {skipped} of {table}."),
                _ => format!("{restored}, but {skipped} of {table} could not be restored."),
            })
        } else if progress.notes.iter().any(|note| note.is_shortfall) {
            Some(format!("{restored}, and some of the related rows stay in the archive."))
        } else {
            let matched_nothing =
                progress.rows == 0 && !resumed && matches!(self.selection, RestoreSelection::Where(_));
            matched_nothing.then(|| format!("{restored}, because no row in the archive matches the condition."))
        }
    }
}

impl Restoring {
    /// Refuses the rows that cannot be restored, and adds notes on what users should know about the others.
    async fn check_rows(
        &self,
        from: &mut Session,
        source: &mut archive::Connection,
        resolved: &ResolvedJob,
        discovery: &mut Discovery<'_>,
    ) -> Result<(), BatchError> {
        let Checks { obstacles, integrity, former_relations, displaced, .. } = &self.checks;
        let Discovery { discovered, notes, kept_as_versions, .. } = discovery;
        let mut refusals = Vec::new();
        for table in resolved.graph.copy_order().filter(|&table| !discovered.keys[table].is_empty()) {
            let (keys, mut result) = (&discovered.keys[table], CheckResult::default());
            if let Some(integrity) = integrity {
                let archive = &mut self.archive.on(from);
                let check = integrity.check(archive, resolved, discovered, table);
                result = source.session().while_waiting_for(async |_| Ok(()), check).await?.1;
            }
            refusals.append(&mut result.refusals);
            refusals.extend(obstacles.find(from, source, resolved, table, keys, &mut result).await?);
            notes.append(&mut result.notes);
            result.shared.extend(unrestorable_values::find(from, &resolved.tables[&table], keys, notes).await?.iter());
            kept_as_versions.extend((!result.shared.is_empty()).then(|| (table, Tuples::clone(&result.shared))));
        }
        refusals.extend(former_relations.find(from, resolved, discovered, notes).await?);
        notes.extend(displaced.notes(&mut self.archive.on(from), resolved, discovered).await?);
        discovery.refuse(refusals);
        Ok(())
    }
}

async fn detect_insert_triggers(resolved: &mut ResolvedJob, source: &mut Session) -> Result<(), BatchError> {
    let (database, tables) = (source.database.clone(), resolved.graph.moving_names().collect_vec());
    let triggers = source.call(async |connection| schema::triggers(connection, &database, &tables).await).await?;
    for target in resolved.tables.values_mut().filter_map(|job_table| job_table.to.as_mut()) {
        let name = &target.server_table.table.name;
        target.has_triggers = triggers.iter().any(|trigger| trigger.event == Event::Insert && trigger.table == *name);
    }
    Ok(())
}
