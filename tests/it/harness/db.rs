use std::sync::atomic::{AtomicU32, Ordering};

use itertools::Itertools;
use rowferry::mysql::{Endpoint, Secret, Tls};
use sqlx::mysql::{MySqlConnectOptions, MySqlSslMode};
use sqlx::{AssertSqlSafe, ConnectOptions, Executor, MySqlConnection, Row};

use super::server::FERRY;
use super::{Server, Value, block_on, json};

/// One schema on a server, as `root` sees it. Each call has a connection of its own.
#[derive(Clone)]
pub struct Db {
    pub server: Server,
    pub name: String,
}

impl Db {
    /// Creates a schema whose name starts with `prefix` and is not taken.
    pub fn fresh(server: &Server, prefix: &str) -> Self {
        let name = unique(prefix);
        server.sql(&format!("CREATE DATABASE {name}"));
        server.db(&name)
    }

    /// Runs statements, and gives the rows of them all as text. NULL reads as `NULL`.
    #[track_caller]
    pub fn sql(&self, script: &str) -> Vec<Vec<String>> {
        self.session().sql(script)
    }

    pub fn try_sql(&self, script: &str) -> sqlx::Result<Vec<Vec<String>>> {
        self.try_session()?.try_sql(script)
    }

    /// For sample data: neither the SQL mode nor a foreign key refuses anything.
    #[track_caller]
    pub fn load(&self, script: &str) {
        self.sql(&format!(
            "SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES', foreign_key_checks = 0; {script}"
        ));
    }

    /// Makes a schema with the tables and rows that this one has now, as a dump and a load would.
    pub fn copy_to(&self, server: &Server, name: &str) -> Db {
        server.sql(&format!("SET foreign_key_checks = 0; DROP DATABASE IF EXISTS {name}; CREATE DATABASE {name}"));
        let copy = server.db(name);
        copy.load(&self.dump());
        copy
    }

    /// Statements that put the schema's tables back as they are now. Values must survive as text or bytes.
    pub fn dump(&self) -> String {
        let mut script = vec!["DO 0".to_owned()];
        for table in self.column("SHOW FULL TABLES WHERE table_type = 'BASE TABLE'") {
            script.push(format!(
                "DROP TABLE IF EXISTS {table}; {}",
                self.sql(&format!("SHOW CREATE TABLE {table}"))[0][1]
            ));
            let value = |column: &Vec<String>| match column[1].contains("binary") || column[1].contains("blob") {
                true => format!("IF(`{0}` IS NULL, 'NULL', CONCAT('X', QUOTE(HEX(`{0}`))))", column[0]),
                false => format!("QUOTE(`{}`)", column[0]),
            };
            let values = self.sql(&format!("SHOW COLUMNS FROM {table}")).iter().map(value).join(", ");
            let rows = self.sql(&format!("SELECT {values} FROM {table}"));
            let rows = rows.iter().map(|row| format!("({})", row.join(", "))).join(", ");
            script.extend((!rows.is_empty()).then(|| format!("INSERT INTO {table} VALUES {rows}")));
        }
        script.join("; ")
    }

    /// The first value of each row.
    #[track_caller]
    pub fn column(&self, query: &str) -> Vec<String> {
        self.sql(query).into_iter().map(|mut row| row.swap_remove(0)).collect()
    }

    /// The first value of the only row.
    #[track_caller]
    pub fn value(&self, query: &str) -> String {
        let mut values = self.column(query);
        assert_eq!(values.len(), 1, "not one row from {query}: {values:?}");
        values.remove(0)
    }

    /// `count("orders WHERE id > 3")`.
    #[track_caller]
    pub fn count(&self, from: &str) -> usize {
        self.value(&format!("SELECT COUNT(*) FROM {from}")).parse().unwrap()
    }

    /// A write by an impatient application: whether it was acknowledged and changed a row.
    pub fn write(&self, statement: &str) -> bool {
        let script = format!("SET innodb_lock_wait_timeout = 1; {statement}; SELECT ROW_COUNT() > 0");
        self.try_sql(&script).is_ok_and(|rows| rows == [["1"]])
    }

    /// Makes an account with these grants, such as `"SELECT ON shop.*"`, and gives its name, which is its password too.
    pub fn account(&self, grants: &[&str]) -> String {
        let user = unique("user");
        let grants = grants.iter().map(|grant| format!("; GRANT {grant} TO {user}")).join("");
        self.sql(&format!("CREATE USER {user} IDENTIFIED BY '{user}'{grants}"));
        user
    }

    /// The `source` or `destination` block of a config file.
    pub fn config(&self) -> Value {
        let mut config = self.server.config();
        config["database"] = json!(self.name);
        config
    }

    /// For a test that calls the library: this schema, as `ferry`.
    pub fn endpoint(&self) -> Endpoint {
        Endpoint {
            host: "127.0.0.1".to_owned(),
            port: self.server.port,
            user: FERRY.to_owned(),
            password: Secret::new(FERRY),
            database: self.name.clone(),
            tls: Tls::Disable,
            ..Endpoint::default()
        }
    }

    /// A connection that stays open, to hold a transaction or a lock.
    #[track_caller]
    pub fn session(&self) -> Session {
        self.try_session().expect("the server takes a connection")
    }

    pub fn try_session(&self) -> sqlx::Result<Session> {
        let mut options = MySqlConnectOptions::new()
            .socket(&self.server.socket)
            .username("root")
            .ssl_mode(MySqlSslMode::Disabled)
            .pipes_as_concat(false)
            .no_engine_substitution(false)
            .timezone(None)
            .disable_statement_logging();
        if !self.name.is_empty() {
            options = options.database(&self.name);
        }
        let mut session = Session(block_on(options.connect())?);
        session.try_sql("SET autocommit = 1, sql_select_limit = 18446744073709551615, sql_safe_updates = 0")?;
        Ok(session)
    }
}

pub struct Session(MySqlConnection);

impl Session {
    #[track_caller]
    pub fn sql(&mut self, script: &str) -> Vec<Vec<String>> {
        match self.try_sql(script) {
            Ok(rows) => rows,
            Err(error) => panic!("{error}\nin: {script:.2000}"),
        }
    }

    pub fn try_sql(&mut self, script: &str) -> sqlx::Result<Vec<Vec<String>>> {
        let rows = block_on(self.0.fetch_all(sqlx::raw_sql(AssertSqlSafe(script.trim().to_owned()))))?;
        let text = |value: Option<&[u8]>| value.map_or("NULL".into(), String::from_utf8_lossy).into_owned();
        rows.iter().map(|row| (0..row.len()).map(|at| row.try_get_unchecked(at).map(text)).collect()).collect()
    }
}

fn unique(prefix: &str) -> String {
    static LAST: AtomicU32 = AtomicU32::new(0);
    format!("{prefix}{}", LAST.fetch_add(1, Ordering::Relaxed) + 1)
}

/// A derived table with the column `n`, which holds 1 to `count`.
pub fn numbers(count: usize) -> String {
    let digits = (0..10).map(|digit| format!("SELECT {digit} AS d")).join(" UNION ALL ");
    let places = 0..=count.ilog10();
    let sum = places.clone().map(|place| format!("{} * d{place}.d", 10_usize.pow(place))).join(" + ");
    let tables = places.map(|place| format!("({digits}) AS d{place}")).join(", ");
    format!("(SELECT {sum} AS n FROM {tables} WHERE {sum} BETWEEN 1 AND {count}) AS numbers")
}
