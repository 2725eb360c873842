//! The DDL that makes or mends a job's archive tables, and the least privileges for its accounts. It never drops or
//! narrows anything.

mod attributes;
mod dialect;
mod grants;
mod labels;
mod table;

use std::fmt;

use anyhow::{Context, bail};
use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;
use sqlx::Connection as _;

use crate::config::{Config, Job, Mode};
use crate::graph::Graph;
use crate::mysql::{self, Connection, Endpoint, ErrorClass, Server, ident, literal};
use crate::preflight::{self, Code, Scope};
use crate::schema::{self, Event, Grants};
use crate::store::layouts;
use dialect::Dialect;
use grants::LeastGrants;
use table::{Archive, Blueprint, Needs};

/// Defaults are read and written under these. Old rows may hold dates that a stricter mode would refuse to keep.
const SESSION: &str = "SET time_zone = '+00:00', lock_wait_timeout = 30, \
    sql_mode = 'STRICT_ALL_TABLES,ALLOW_INVALID_DATES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION'";

#[derive(Debug, Default, Serialize)]
pub struct Preparation {
    /// For the destination, in order. None where the archive is ready.
    pub statements: Vec<String>,
    /// What these statements leave to a person, and a run cannot do without.
    pub problems: Vec<String>,
    pub remarks: Vec<String>,
    pub grants: LeastGrants,
}

/// Compares both sides, and changes nothing.
pub async fn prepare(config: &Config, jobs: &[&Job]) -> anyhow::Result<Preparation> {
    let mut source = connect(&config.source.endpoint).await?;
    let mut destination = connect(&config.destination.endpoint).await?;
    let held = Grants::read(&mut source).await?;
    let held_by_writer = Grants::read(&mut destination).await?;
    let dialect = Dialect::read(&mut destination).await?;
    let flavors = [Server::read(&mut source).await?.flavor, dialect.flavor];
    let needs = needs(jobs);
    let names: Vec<_> = needs.keys().map(String::as_str).collect();
    let triggers = schema::triggers(&mut source, &config.source.endpoint.database, &names).await?;
    let triggered: Vec<_> = triggers.into_iter().filter(|t| t.event == Event::Insert).map(|t| t.table).collect();
    let mut grants = LeastGrants::new(config, jobs, [&held, &held_by_writer], flavors, &triggered);
    let constraints = schema::outgoing_foreign_keys(&mut source, &config.source.endpoint.database, &names).await?;
    grants.add_parents(&held.account, &constraints, &names);
    grants.triggers_unseen = !names.iter().all(|name| held.allow("TRIGGER", &config.source.endpoint.database, name));
    let mut preparation = Preparation { grants, ..Preparation::default() };

    preparation.problems = dangers(config, jobs).await;
    if preparation.problems.is_empty() {
        preparation.add_schemas(config, &mut destination).await?;
        preparation.add_tables(config, &needs, &dialect, &mut source, &mut destination).await?;
    }
    // The preparation stands whether or not the goodbye arrives.
    let _ = tokio::join!(source.close(), destination.close());
    Ok(preparation)
}

async fn connect(endpoint: &Endpoint) -> mysql::Result<Connection> {
    let mut connection = endpoint.with_database("").connect().await?;
    mysql::execute(&mut connection, SESSION).await?;
    Ok(connection)
}

/// The findings under which the DDL would land on production, or leave columns out.
async fn dangers(config: &Config, jobs: &[&Job]) -> Vec<String> {
    let mut dangers = Vec::new();
    for job in jobs {
        let report =
            preflight::check(config, job, Scope { only_unskippable: true, ..Scope::full(Mode::CopyOnly) }).await;
        let codes = [Code::SameData, Code::ReadOnly, Code::ColumnsUnseen, Code::Unreachable, Code::Refused];
        let found = report.errors().filter(|finding| codes.contains(&finding.code));
        dangers.extend(found.map(|f| format!("{}: {} {}", f.subject, f.message, f.remedy.lines().join(" "))));
    }
    dangers.into_iter().unique().collect()
}

impl Preparation {
    /// Runs the statements on the destination. After a failure, preparing again gives what is left.
    pub async fn apply(&self, config: &Config) -> anyhow::Result<()> {
        let mut connection = connect(&config.destination.endpoint).await?;
        for statement in &self.statements {
            match mysql::execute(&mut connection, statement).await {
                Err(error) if error.class == ErrorClass::Denied => bail!(
                    "the destination's account may not change the archive: {error}. Run the script that `rowferry \
                     prepare` prints as an administrator, or grant CREATE and ALTER"
                ),
                answer => answer.with_context(|| format!("the destination refused:\n{statement}\n"))?,
            };
        }
        Ok(connection.close().await?)
    }

    async fn add_schemas(&mut self, config: &Config, destination: &mut Connection) -> mysql::Result<()> {
        for name in [&config.destination.endpoint.database, &config.job_schema].into_iter().unique() {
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
        needs: &IndexMap<String, Needs>,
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
                self.problems.push(format!("The source has no table {name}, or its account may not see it."));
                continue;
            };
            match (Blueprint::new(schema, original, needs, dialect), existing.get(name)) {
                (Err(problem), _) => self.problems.push(problem),
                (Ok(blueprint), None) => blueprint.create(self),
                (Ok(_), Some(archive)) if !archive.is_base_table() => {
                    self.problems.push(format!("The archive's {name} is not a base table."));
                }
                (Ok(blueprint), Some(table)) => {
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
                        renumbered: labels::renumbered_keys(destination, schema, (table, &needs.key), original).await?,
                    };
                    if !labels::reordered(table, original).is_empty() {
                        self.statements.extend(layouts::label_updates(destination, &config.job_schema, table).await?);
                    }
                    blueprint.mend(&archive, &defaults, self);
                }
            }
        }
        Ok(())
    }
}

/// What all the jobs together ask of each table that they move.
fn needs(jobs: &[&Job]) -> IndexMap<String, Needs> {
    let mut needs = IndexMap::<String, Needs>::new();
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

/// A script for the destination. The GRANTs are comments in it, since half of them are for the other server.
impl fmt::Display for Preparation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.statements.is_empty() {
            writeln!(f, "-- For the destination. `rowferry prepare --apply` runs this.\n{SESSION};\n")?;
            self.statements.iter().try_for_each(|statement| writeln!(f, "{statement};\n"))?;
        } else if self.problems.is_empty() {
            writeln!(f, "-- The archive's tables need no change.\n")?;
        }
        let labelled =
            self.problems.iter().map(|text| ("NOT DONE", text)).chain(self.remarks.iter().map(|text| ("Note", text)));
        for (label, text) in labelled {
            writeln!(f, "-- {label}: {}\n", text.replace(char::is_control, " "))?;
        }
        self.grants.to_string().lines().try_for_each(|line| writeln!(f, "{}", format!("-- {line}").trim_end()))
    }
}
