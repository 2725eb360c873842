use std::fmt;

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;

use crate::config::{Config, Job};
use crate::graph::Graph;
use crate::mysql::{Flavor, idents, qualified};
use crate::schema::{Account, ForeignKey, Grants, VERSIONS_PRIVILEGES, versions_table};
use crate::store::Store;

/// GRANT statements: all that `archive`, `copy-only` and `purge` need, and what `restore` needs on top.
#[derive(Debug, Default, Serialize)]
pub struct LeastGrants {
    pub source: Vec<String>,
    pub destination: Vec<String>,
    /// On the source.
    pub for_restore: Vec<String>,
    /// Without TRIGGER an account may be shown no triggers, so `for_restore` may lack an UPDATE.
    pub triggers_unseen: bool,
    #[serde(skip)]
    filter_reads_more: bool,
}

impl LeastGrants {
    /// The arrays have the source's first. On the `triggered` tables, a restore puts back what an INSERT trigger changes.
    pub fn new(
        config: &Config,
        jobs: &[&Job],
        [source_grants, archive_grants]: [&Grants; 2],
        flavors: [Flavor; 2],
        triggered: &[String],
    ) -> Self {
        let (reader, writer) = (&source_grants.account, &archive_grants.account);
        let mut moves = IndexMap::<String, bool>::new();
        for node in jobs.iter().flat_map(|job| Graph::new(job).tables) {
            *moves.entry(node.name).or_default() |= node.moves;
        }
        let at_source = |privileges: &str, object: &str| format!("GRANT {privileges} ON {object} TO {reader};");
        let at_archive = |privileges: &str, object: &str| format!("GRANT {privileges} ON {object} TO {writer};");
        let (source, archive) = (&config.source.endpoint.database, &config.destination.endpoint.database);
        let mut grants = Self {
            // The global ones show the constraints of other schemas, and that neither side replicates the other.
            source: vec![at_source("PROCESS", "*.*")],
            destination: vec![
                at_archive(flavors[1].replica_status_privilege(), "*.*"),
                archive_grants.grant_on_schema(
                    &["SELECT", "INSERT", "UPDATE", "DELETE", "CREATE", "CREATE VIEW"],
                    &config.job_schema,
                ),
                archive_grants.grant_on_schema(&Store::ACCOUNTS_PRIVILEGES, &config.accounts_schema),
            ],
            for_restore: vec![at_source(flavors[0].replica_status_privilege(), "*.*")],
            triggers_unseen: false,
            filter_reads_more: jobs.iter().any(|job| job.filter.reads_other_rows()),
        };
        // Table by table, so that the accounts reach nothing else.
        for (table, moves) in moves {
            let original = qualified(source, &table);
            grants.source.push(at_source(if moves { "SELECT, DELETE, TRIGGER" } else { "SELECT" }, &original));
            if moves {
                let privileges =
                    if *archive == config.job_schema { "TRIGGER" } else { "SELECT, INSERT, DELETE, TRIGGER" };
                grants.destination.push(at_archive(privileges, &qualified(archive, &table)));
                grants.destination.push(at_archive(VERSIONS_PRIVILEGES, &qualified(archive, &versions_table(&table))));
                grants
                    .for_restore
                    .push(at_source(if triggered.contains(&table) { "INSERT, UPDATE" } else { "INSERT" }, &original));
            }
        }
        grants
    }

    /// A restore looks for the parents that are not in the job, to name those that are gone before it writes.
    pub fn add_parents(&mut self, reader: &Account, constraints: &[ForeignKey], job_tables: &[&str]) {
        let outside =
            constraints.iter().filter(|key| key.crosses_schemas() || !job_tables.contains(&&*key.referenced_table));
        let grant = |key: &ForeignKey| {
            let parent = qualified(&key.referenced_schema, &key.referenced_table);
            format!("GRANT SELECT ({}) ON {parent} TO {reader};", idents(&key.referenced_columns))
        };
        self.for_restore.extend(outside.map(grant).unique());
    }
}

impl fmt::Display for LeastGrants {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let more = if self.filter_reads_more { ", beside SELECT on the other tables that `where` reads" } else { "" };
        let sections = [
            (format!("The least that the source's account needs{more}"), &self.source),
            ("The least that the destination's account needs, once its tables exist".to_owned(), &self.destination),
            ("Only for restore, on the source".to_owned(), &self.for_restore),
        ];
        sections.iter().try_for_each(|(title, grants)| writeln!(f, "{title}:\n  {}", grants.join("\n  ")))?;
        if self.triggers_unseen {
            writeln!(
                f,
                "Restore also needs UPDATE on tables with INSERT triggers, which this account may not see yet."
            )?;
            writeln!(f, "Run `rowferry prepare` again once it has TRIGGER: the list above then includes them.")?;
        }
        Ok(())
    }
}
