//! Gathers everything that the checks need to know about both servers. This module only reads, and leaves the
//! conclusions to the checks.

mod place;
mod privileges;
mod queries;
mod replication;
mod samples;
mod settings;
mod side;

use sqlx::Connection as _;

pub use place::Place;
pub use privileges::{Privilege, RequiredPrivilege};
pub use queries::{session_timeouts, timed_out, with_timeout};
pub use replication::Channel;
pub use side::Side;

use super::{Code, Finding, Scope};
use crate::config::{Config, Job, Mode};
use crate::graph::{Edge, Graph, Node};
use crate::mysql::{self, Connection, ErrorClass, literal};
use crate::schema::{self, Table};

pub struct Facts<'a> {
    pub config: &'a Config,
    pub job: &'a Job,
    pub graph: Graph,
    pub scope: Scope,
    pub source: Side,
    pub destination: Side,
    /// Whether both addresses lead to one server process.
    pub same_server: bool,
    /// Whether the tracking tables already exist. This is only looked up if the account lacks the privileges to create
    /// them.
    pub tracking_exists: bool,
    /// The `1-1` relations in which a sample showed a parent with several children.
    pub violated_one_to_one: Vec<Edge>,
}

impl<'a> Facts<'a> {
    pub async fn gather(config: &'a Config, job: &'a Job, scope: Scope) -> Result<Self, Vec<Finding>> {
        let graph = Graph::new(job);
        let visit = |place| Side::read(place, config, &graph, scope);
        let ((mut at_source, source), (mut at_destination, destination)) =
            match tokio::join!(visit(Place::Source), visit(Place::Destination)) {
                (Ok(source), Ok(destination)) => (source, destination),
                (source, destination) => {
                    let failures = [(Place::Source, source.err()), (Place::Destination, destination.err())];
                    return Err(failures.into_iter().filter_map(|(place, e)| Some(failure(place, &e?))).collect());
                }
            };
        let mut facts = Self {
            config,
            job,
            graph,
            scope,
            source,
            destination,
            same_server: false,
            tracking_exists: false,
            violated_one_to_one: vec![],
        };
        let outcome = facts.gather_details(&mut at_source, &mut at_destination).await;
        // The facts are valid even if closing the connections fails.
        let _ = tokio::join!(at_source.close(), at_destination.close());
        outcome.map(|()| facts).map_err(|finding| vec![finding])
    }

    async fn gather_details(&mut self, source: &mut Connection, destination: &mut Connection) -> Result<(), Finding> {
        let at_source = |error| failure(Place::Source, &error);
        let at_destination = |error| failure(Place::Destination, &error);
        // A named lock is visible only within one server process, so it shows whether both connections reach the same
        // server. Server ids and UUIDs cannot show that, because cloned servers and default configurations share them.
        let name = literal(&format!("rowferry:same:{:032x}", rand::random::<u128>()));
        let taken = with_timeout(mysql::query_one(source, format!("SELECT GET_LOCK({name}, 0)"))).await;
        if !taken.map_err(at_source)?.flag(0) {
            return Err(at_source(mysql::Error::unexpected(
                "GET_LOCK failed, so Rowferry cannot check that the source and the destination are different servers",
            )));
        }
        let seen = with_timeout(mysql::query_one(destination, format!("SELECT IS_USED_LOCK({name}) IS NOT NULL")));
        self.same_server = seen.await.map_err(at_destination)?.flag(0);

        if self.destination.denied.iter().any(|denied| denied.privilege >= Privilege::Create) {
            let found =
                with_timeout(schema::tables(destination, &self.config.tracking.database, &["rowferry_run"])).await;
            self.tracking_exists = !found.map_err(at_destination)?.is_empty();
        }
        if self.scope.only_required || self.restores() {
            return Ok(());
        }
        let sampled = samples::repeated_children(source, &self.source, &self.graph);
        self.violated_one_to_one = with_timeout(sampled).await.map_err(at_source)?;
        Ok(())
    }

    pub fn restores(&self) -> bool {
        self.scope.mode == Mode::Restore
    }

    /// Whether the run would evaluate the job's `where`, and the root table exists.
    pub fn applies_filter(&self) -> bool {
        !self.restores() && self.source.tables.contains_key(&self.job.root_table)
    }

    pub fn sides(&self) -> [&Side; 2] {
        [&self.source, &self.destination]
    }

    /// The side that rows are read from.
    pub fn sender(&self) -> &Side {
        if self.restores() { &self.destination } else { &self.source }
    }

    /// The side that rows are written to. A purge has none.
    pub fn receiver(&self) -> Option<&Side> {
        self.scope.mode.copies().then(|| if self.restores() { &self.source } else { &self.destination })
    }

    /// The job's tables that this side must have.
    pub fn needed(&self, side: &Side) -> impl Iterator<Item = &Node> {
        side.place.needs(&self.graph, self.scope.mode)
    }

    pub fn moving(&self) -> impl Iterator<Item = &Node> {
        self.graph.tables.iter().filter(|node| node.moves)
    }

    /// Returns the sender's and the receiver's definition of each moved table that exists on both sides.
    pub fn pairs(&self) -> impl Iterator<Item = (&Table, &Table)> {
        self.moving().filter_map(|node| Some((self.sender().table(&node.name)?, self.receiver()?.table(&node.name)?)))
    }

    /// Each relation that the run follows, with the sender's parent and child table.
    pub fn relations(&self) -> impl Iterator<Item = (&Edge, &Table, &Table)> {
        let table = |id: usize| self.sender().table(&self.graph.tables[id].name);
        let followed = self.graph.edges.iter().filter(|edge| self.graph.tables[edge.child].moves || !self.restores());
        followed.filter_map(move |edge| Some((edge, table(edge.parent)?, table(edge.child)?)))
    }

    /// Returns a remedy that makes the change with `rowferry prepare`, which preserves the archive's values and column
    /// attributes.
    pub fn prepare_remedy(&self, action: &str) -> String {
        format!(
            "{action}. This command does that, or only prints the SQL if you leave out --apply:\n{}",
            self.config.prepare_command(&self.job.name)
        )
    }
}

fn failure(place: Place, error: &mysql::Error) -> Finding {
    let (code, remedy) = match error.class {
        ErrorClass::Disconnected => (
            Code::Unreachable,
            format!("Check that the server is running, and check host and port under `{place}` in the config."),
        ),
        _ if timed_out(error) => {
            (Code::Unreachable, "One of the job's tables is locked, or the server is very busy. Try again.".to_owned())
        }
        _ => (
            Code::Refused,
            format!("Check user, password and tls under `{place}` in the config, and check the account's privileges."),
        ),
    };
    Finding::error(code, place.to_string(), format!("Nothing could be checked: {error}."), remedy)
}
