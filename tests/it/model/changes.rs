//! What people do to the source between runs: they move it to another server, and change its tables.

use std::sync::Arc;

use itertools::Itertools;

use super::schema::Column;
use super::tally::Count;
use super::trial::Trial;
use crate::harness::*;

impl Trial<'_> {
    pub fn change_server(&mut self, same_address: bool, lags: bool) {
        let outcome = self.run_killed_before_delete();
        self.check_run(&outcome);
        self.move_source(lags);
        if same_address {
            self.proxies[0].lead_to(self.w.source.server.port);
            self.tally.add(Count::SuccessorsAtTheSameAddress, 1);
        } else {
            self.proxies[0] = self.w.proxy_source();
            self.run(&["adopt-source", "--yes"]).assert_ok().assert_says("is now the successor of");
            self.tally.add(Count::AdoptedSources, 1);
        }
        // Recovery may neither replace nor remove what the last server's batches copied.
        self.must_keep.extend(self.archived());
        (self.is_in_doubt, self.scans_from_the_start) = (true, true);
        // An edit of a root that is on both sides makes sure that the next run meets a conflict.
        if let Some(&root) = self.on_both_sides().iter().find(|(at, _)| *at == 0) {
            self.writer(true).update(root, "old = TRUE", &[]);
        }
    }

    /// Puts the source and its mirror on the destination's server, and drops them from their own.
    fn move_source(&mut self, lags: bool) {
        let (old, server) = (self.w.source.clone(), Server::destination());
        let expected = self.w.rows(if lags { &self.mirror.db } else { &old });
        let mirror = self.mirror.copy_to(&server);
        std::mem::replace(&mut self.mirror, mirror).remove();
        server.sql(&format!("CREATE DATABASE {}", old.name));
        self.w.source = server.db(&old.name);
        for table in &self.w.tables {
            let create = &old.sql(&format!("SHOW CREATE TABLE {table}"))[0][1];
            let numbers = old.column(&format!("SELECT n FROM {table} UNION SELECT 0")).into_iter().join(", ");
            let rows = format!("SELECT * FROM {}.{table} WHERE {lags} OR n IN ({numbers})", self.mirror.db.name);
            self.w.source.load(&format!("{create}; INSERT INTO {table} {rows}"));
        }
        old.load(&format!("DROP DATABASE {}", old.name));
        assert_eq!(self.w.rows(&self.w.source), expected, "the test has not copied the source exactly");
    }

    pub fn add_column(&mut self) {
        let (at, column) = (self.schema.random_table(&mut self.rng), Column::random("added", &mut self.rng));
        self.alter(at, &format!("ADD {}", column.definition()));
        Arc::make_mut(&mut self.schema).tables[at].values.push(column);
        self.run(&["prepare", "--apply"]).assert_ok();
        self.tally.add(Count::AddedColumns, 1);
    }

    /// Drops `v0` from a table that still has it. The archive keeps the column.
    pub fn drop_column(&mut self) {
        let at = self.schema.random_table(&mut self.rng);
        self.alter(at, "DROP v0");
        Arc::make_mut(&mut self.schema).tables[at].values.remove(0);
        self.lost_column = Some(at);
    }

    /// Adds a table whose rows would go by cascade. No run may start until the job has it too.
    pub fn add_cascade(&mut self) {
        let at = Arc::make_mut(&mut self.schema).add_cascading_table(&mut self.rng);
        let (table, mut writer) = (&self.schema.tables[at], self.writer(true));
        self.w.source.load(&self.schema.create_table(table, true));
        self.mirror.load(&self.schema.create_table(table, false));
        self.w.tables.push(table.name.clone());
        self.first_columns.push(table.values.clone());
        (0..20).for_each(|_| writer.insert(&self.schema, at, &mut self.rng));

        let before = self.w.rows(&self.w.source);
        self.run(&["archive"]).assert_code(3).assert_says(&table.name);
        assert_eq!(self.w.rows(&self.w.source), before, "a run that was refused has changed the source");
        self.tally.add(Count::CascadesRefused, 1);
        self.w.config["jobs"][&self.job]["relations"] = json!(self.schema.relations(0));
        self.run(&["prepare", "--apply"]).assert_ok();
    }

    fn alter(&self, at: usize, change: &str) {
        self.w.source.load(&format!("ALTER TABLE t{at} {change}"));
        self.mirror.load(&format!("ALTER TABLE t{at} {change}"));
    }
}
