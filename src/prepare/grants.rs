use std::fmt;

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;

use crate::config::{Config, Job};
use crate::graph::Graph;
use crate::mysql::{Flavor, idents, qualified};
use crate::schema::{Account, ForeignKey, Grants, VERSIONS_PRIVILEGES, versions_table};
use crate::store::Store;

/// The minimum GRANT statements for `archive`, `copy-only` and `purge`, and the additional ones for `restore`.
#[derive(Debug, Default, Serialize)]
pub struct MinimumGrants {
    pub source: Vec<String>,
    pub destination: Vec<String>,
    /// The additional GRANTs that `restore` needs on the source.
    pub for_restore: Vec<String>,
    /// Whether the account lacks the TRIGGER privilege. It may then not see triggers, so `for_restore` may be missing
    /// an UPDATE.
    pub triggers_unseen: bool,
    #[serde(skip)]
    filter_reads_more: bool,
}

/// The account on one server: the privileges that it already has, and the kind of server.
pub struct Grantee<'a> {
    pub grants: &'a Grants,
    pub flavor: Flavor,
}

impl MinimumGrants {
    /// `triggered` lists the tables that have an INSERT trigger. A restore needs UPDATE on those, to undo the trigger's
    /// changes.
    pub fn new(
        config: &Config,
        jobs: &[&Job],
        on_source: &Grantee,
        on_archive: &Grantee,
        triggered: &[String],
    ) -> Self {
        let (reader, writer) = (&on_source.grants.account, &on_archive.grants.account);
        let mut moves = IndexMap::<String, bool>::new();
        for node in jobs.iter().flat_map(|job| Graph::new(job).tables) {
            *moves.entry(node.name).or_default() |= node.moves;
        }
        let at_source = |privileges: &str, object: &str| format!("GRANT {privileges} ON {object} TO {reader};");
        let at_archive = |privileges: &str, object: &str| format!("GRANT {privileges} ON {object} TO {writer};");
        let (source, archive) = (&config.source.endpoint.database, &config.destination.endpoint.database);
        let mut grants = Self {
            // The global privileges let the checks see foreign keys from other schemas, and confirm that neither side
            // replicates the other.
            source: vec![at_source("PROCESS", "*.*")],
            destination: vec![
                at_archive(on_archive.flavor.replica_status_privilege(), "*.*"),
                on_archive.grants.grant_on_schema(
                    &["SELECT", "INSERT", "UPDATE", "DELETE", "CREATE", "CREATE VIEW"],
                    &config.tracking.database,
                ),
                on_archive.grants.grant_on_schema(&Store::ACCOUNTS_PRIVILEGES, &config.accounts_schema),
            ],
            for_restore: vec![at_source(on_source.flavor.replica_status_privilege(), "*.*")],
            triggers_unseen: false,
            filter_reads_more: jobs.iter().any(|job| job.filter.reads_other_rows()),
        };
        // Privileges are granted on each table, so that the accounts cannot access any other table.
        for (table, moves) in moves {
            let original = qualified(source, &table);
            grants.source.push(at_source(if moves { "SELECT, DELETE, TRIGGER" } else { "SELECT" }, &original));
            if moves {
                let privileges =
                    if *archive == config.tracking.database { "TRIGGER" } else { "SELECT, INSERT, DELETE, TRIGGER" };
                grants.destination.push(at_archive(privileges, &qualified(archive, &table)));
                grants.destination.push(at_archive(VERSIONS_PRIVILEGES, &qualified(archive, &versions_table(&table))));
                grants
                    .for_restore
                    .push(at_source(if triggered.contains(&table) { "INSERT, UPDATE" } else { "INSERT" }, &original));
            }
        }
        grants
    }

    /// Adds SELECT on parent tables outside the job. A restore reads them before it writes, to report parent rows that
    /// no longer exist.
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

impl fmt::Display for MinimumGrants {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let more =
            if self.filter_reads_more { ", in addition to SELECT on the other tables that `where` reads" } else { "" };
        let sections = [
            (format!("Minimum privileges for the source's account{more}"), &self.source),
            (
                "Minimum privileges for the destination's account, to be granted after the archive tables exist"
                    .to_owned(),
                &self.destination,
            ),
            ("Additional privileges for the source's account, needed only for restore".to_owned(), &self.for_restore),
        ];
        sections.iter().try_for_each(|(title, grants)| writeln!(f, "{title}:\n  {}", grants.join("\n  ")))?;
        if self.triggers_unseen {
            writeln!(
                f,
                "Restore also needs UPDATE on tables with INSERT triggers, but this account cannot see all triggers \
                 yet."
            )?;
            writeln!(
                f,
                "Grant it TRIGGER and run `rowferry prepare` again to include those tables in the list above."
            )?;
        }
        Ok(())
    }
}
