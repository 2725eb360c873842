//! All that the checks know. Nothing here judges, and nothing here writes.

mod privileges;
mod replication;
mod samples;
mod settings;
mod side;

use sqlx::Connection as _;

pub use privileges::{Denied, Privilege};
pub use replication::Channel;
pub use side::{Place, Side, bounded_waits, gave_up, patiently};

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
    pub one_server: bool,
    /// Whether an earlier run has made the tracking tables. Looked up only when the account could not make them.
    pub tracking_exists: bool,
    /// The `1-1` relations in which a sample showed a parent with several children.
    pub repeated: Vec<Edge>,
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
            one_server: false,
            tracking_exists: false,
            repeated: vec![],
        };
        let outcome = facts.look_closer(&mut at_source, &mut at_destination).await;
        // The facts stand whether or not the goodbye arrives.
        let _ = tokio::join!(at_source.close(), at_destination.close());
        outcome.map(|()| facts).map_err(|finding| vec![finding])
    }

    async fn look_closer(&mut self, source: &mut Connection, destination: &mut Connection) -> Result<(), Finding> {
        let at_source = |error| failure(Place::Source, &error);
        let at_destination = |error| failure(Place::Destination, &error);
        // Named locks belong to the process. Server ids and UUIDs prove nothing: clones and defaults share them.
        let name = literal(&format!("rowferry:same:{:032x}", rand::random::<u128>()));
        let taken = side::patiently(mysql::query_one(source, format!("SELECT GET_LOCK({name}, 0)"))).await;
        if !taken.map_err(at_source)?.flag(0) {
            return Err(at_source(mysql::Error::unexpected(
                "it grants no named lock, so it cannot be told from the destination",
            )));
        }
        let seen = side::patiently(mysql::query_one(destination, format!("SELECT IS_USED_LOCK({name}) IS NOT NULL")));
        self.one_server = seen.await.map_err(at_destination)?.flag(0);

        if self.destination.denied.iter().any(|denied| denied.privilege >= Privilege::Create) {
            let found = side::patiently(schema::tables(destination, &self.config.job_schema, &["rowferry_run"])).await;
            self.tracking_exists = !found.map_err(at_destination)?.is_empty();
        }
        if self.scope.only_unskippable || self.restores() {
            return Ok(());
        }
        let sampled = samples::repeated_children(source, &self.source, &self.graph);
        self.repeated = side::patiently(sampled).await.map_err(at_source)?;
        Ok(())
    }

    pub fn restores(&self) -> bool {
        self.scope.mode == Mode::Restore
    }

    /// Whether the run would evaluate the job's `where`, on a table that is there.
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

    /// Each moving table that both sides have: the sender's, then the receiver's.
    pub fn pairs(&self) -> impl Iterator<Item = (&Table, &Table)> {
        self.moving().filter_map(|node| Some((self.sender().table(&node.name)?, self.receiver()?.table(&node.name)?)))
    }

    /// Each relation that the run follows, with the sender's parent and child table.
    pub fn relations(&self) -> impl Iterator<Item = (&Edge, &Table, &Table)> {
        let table = |id: usize| self.sender().table(&self.graph.tables[id].name);
        let followed = self.graph.edges.iter().filter(|edge| self.graph.tables[edge.child].moves || !self.restores());
        followed.filter_map(move |edge| Some((edge, table(edge.parent)?, table(edge.child)?)))
    }

    /// A remedy that leaves a change to `prepare`, which keeps the archive's values and its columns' attributes.
    pub fn by_prepare(&self, action: &str) -> String {
        format!("{action}. Without --apply, this only prints the SQL:\n{}", self.config.prepare_command(&self.job.name))
    }
}

fn failure(place: Place, error: &mysql::Error) -> Finding {
    let (code, remedy) = match error.class {
        ErrorClass::Disconnected => {
            (Code::Unreachable, format!("See that the server is up, and check host and port under `{place}`."))
        }
        _ if side::gave_up(error) => {
            (Code::Unreachable, "A table of the job is locked, or the server is very busy. Try again.".to_owned())
        }
        _ => (Code::Refused, format!("Check user, password and tls under `{place}`, and the account's privileges.")),
    };
    Finding::error(code, place.to_string(), format!("Nothing could be checked: {error}."), remedy)
}
