//! Generates the DDL that creates or updates a job's archive tables, and the minimum GRANTs for its accounts. The DDL
//! never drops anything or narrows a column.

mod attributes;
mod dialect;
mod grants;
mod labels;
mod preparation;
mod table;

use anyhow::{Context, bail};
use indexmap::IndexMap;
use itertools::Itertools;
use sqlx::Connection as _;

pub use preparation::Preparation;

use crate::config::{Config, Job, Mode};
use crate::graph::Graph;
use crate::mysql::{self, Connection, Endpoint, ErrorClass, Server, ident, literal};
use crate::preflight::{self, Code, Scope};
use crate::schema::{self, Event, Grants};
use crate::store::ledger::layouts;
use dialect::Dialect;
use grants::{Grantee, MinimumGrants};
use preparation::SESSION;
use table::{Archive, TableNeeds, WantedTable};

/// Compares the tables of the source and the archive. It changes nothing.
pub async fn prepare(config: &Config, jobs: &[&Job]) -> anyhow::Result<Preparation> {
    let mut source = connect(&config.source.endpoint).await?;
    let mut destination = connect(&config.destination.endpoint).await?;
    let source_grants = Grants::read(&mut source).await?;
    let destination_grants = Grants::read(&mut destination).await?;
    let dialect = Dialect::read(&mut destination).await?;
    let reader = Grantee { grants: &source_grants, flavor: Server::read(&mut source).await?.flavor };
    let writer = Grantee { grants: &destination_grants, flavor: dialect.flavor };
    let needs = needs(jobs);
    let names: Vec<_> = needs.keys().map(String::as_str).collect();
    let triggers = schema::triggers(&mut source, &config.source.endpoint.database, &names).await?;
    let triggered: Vec<_> = triggers.into_iter().filter(|t| t.event == Event::Insert).map(|t| t.table).collect();
    let mut grants = MinimumGrants::new(config, jobs, &reader, &writer, &triggered);
    let constraints = schema::outgoing_foreign_keys(&mut source, &config.source.endpoint.database, &names).await?;
    grants.add_parents(&source_grants.account, &constraints, &names);
    grants.triggers_unseen =
        !names.iter().all(|name| source_grants.allow("TRIGGER", &config.source.endpoint.database, name));
    let mut preparation = Preparation { grants, ..Preparation::default() };

    preparation.problems = blockers(config, jobs).await;
    if preparation.problems.is_empty() {
        preparation.add_schemas(config, &mut destination).await?;
        preparation.add_tables(config, &needs, &dialect, &mut source, &mut destination).await?;
    }
    // The result is valid even if closing the connections fails.
    let _ = tokio::join!(source.close(), destination.close());
    Ok(preparation)
}

async fn connect(endpoint: &Endpoint) -> mysql::Result<Connection> {
    let mut connection = endpoint.with_database("").connect().await?;
    mysql::execute(&mut connection, SESSION).await?;
    Ok(connection)
}

/// Returns the findings that make it unsafe to generate DDL, because it could be applied to production or leave out
/// columns.
async fn blockers(config: &Config, jobs: &[&Job]) -> Vec<String> {
    let mut blockers = Vec::new();
    for job in jobs {
        let report = preflight::check(config, job, Scope { only_required: true, ..Scope::full(Mode::CopyOnly) }).await;
        let codes = [Code::SameData, Code::ReadOnly, Code::ColumnsUnseen, Code::Unreachable, Code::Refused];
        let found = report.errors().filter(|finding| codes.contains(&finding.code));
        blockers.extend(found.map(|f| format!("{}: {} {}", f.subject, f.message, f.remedy.lines().join(" "))));
    }
    blockers.into_iter().unique().collect()
}

impl Preparation {
    /// Runs the statements on the destination. After a failure, calling [`prepare`] again returns the remaining
    /// statements.
    pub async fn apply(&self, config: &Config) -> anyhow::Result<()> {
        let mut connection = connect(&config.destination.endpoint).await?;
        for statement in &self.statements {
            match mysql::execute(&mut connection, statement).await {
                Err(error) if error.class == ErrorClass::Denied => bail!(
                    "the destination's account is not allowed to change the archive: {error}. Have an administrator \
                     run the script that `rowferry prepare` prints, or grant the account CREATE and ALTER"
                ),
                answer => answer.with_context(|| format!("the destination rejected this statement:\n{statement}\n"))?,
            };
        }
        Ok(connection.close().await?)
    }

    async fn add_schemas(&mut self, config: &Config, destination: &mut Connection) -> mysql::Result<()> {
        for name in [&config.destination.endpoint.database, &config.tracking.database].into_iter().unique() {
            let sql = format!("SELECT 1 FROM information_schema.schemata WHERE schema_name = {}", literal(name));
            if mysql::query(destination, sql).await?.is_empty() {
                self.statements.push(format!("CREATE DATABASE IF NOT EXISTS {} CHARACTER SET utf8mb4", ident(name)));
            }
        }
        Ok(())
    }

    async fn add_tables(
        &mut self,
        config: &Config,
        needs: &IndexMap<String, TableNeeds>,
        dialect: &Dialect,
        source: &mut Connection,
        destination: &mut Connection,
    ) -> mysql::Result<()> {
        let (source_schema, schema) = (&config.source.endpoint.database, &config.destination.endpoint.database);
        let names: Vec<_> = needs.keys().map(String::as_str).collect();
        let originals = schema::tables(source, source_schema, &names).await?;
        let existing = schema::tables(destination, schema, &names).await?;
        let triggers = schema::triggers(destination, schema, &names).await?;
        for (name, needs) in needs {
            let Some(original) = originals.get(name).filter(|table| table.is_base_table()) else {
                self.problems.push(format!("The source has no table {name}, or its account is not allowed to see it."));
                continue;
            };
            match (WantedTable::new(schema, original, needs, dialect), existing.get(name)) {
                (Err(problem), _) => self.problems.push(problem),
                (Ok(wanted_table), None) => wanted_table.create(self),
                (Ok(_), Some(archive)) if !archive.is_base_table() => {
                    self.problems.push(format!("The archive's {name} is not a base table."));
                }
                (Ok(wanted_table), Some(table)) => {
                    let adds = original.columns.iter().any(|column| table.column(&column.name).is_none());
                    let defaults = if adds {
                        attributes::read(source, source_schema, original).await?
                    } else {
                        Default::default()
                    };
                    let archive = Archive {
                        table,
                        attributes: attributes::read(destination, schema, table).await?,
                        on_update: triggers.iter().find(|t| t.table == *name && t.event == Event::Update),
                        renumbered: labels::renumbered_keys(destination, schema, table, &needs.key, original).await?,
                    };
                    if !labels::reordered(table, original).is_empty() {
                        self.statements
                            .extend(layouts::label_updates(destination, &config.tracking.database, table).await?);
                    }
                    wanted_table.alter(&archive, &defaults, self);
                }
            }
        }
        Ok(())
    }
}

/// Returns the key and the indexes that the jobs, taken together, need on each table that they move.
fn needs(jobs: &[&Job]) -> IndexMap<String, TableNeeds> {
    let mut needs = IndexMap::<String, TableNeeds>::new();
    for graph in jobs.iter().map(|job| Graph::new(job)) {
        for node in graph.copy_order().map(|table| &graph.tables[table]) {
            needs.entry(node.name.clone()).or_default().key.clone_from(&node.primary_key);
        }
        for edge in graph.edges.iter().filter(|edge| graph.tables[edge.child].moves) {
            needs[&graph.tables[edge.child].name].lookups.push(edge.foreign_key.clone());
            needs[&graph.tables[edge.parent].name].lookups.push(edge.references.clone());
        }
    }
    needs
}
