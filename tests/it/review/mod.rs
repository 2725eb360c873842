//! Plans: what they hold, their review, their runs, and each way round them.

mod approvals;
mod building;
mod deadlocks;
mod gate;
mod journey;
mod running;
mod verdicts;

use crate::harness::*;

/// A site with the clients that most tests need. The operator proposes, and the reviewer approves.
struct Team {
    site: Site,
    operator: Client,
    reviewer: Client,
}

impl Team {
    fn of(w: &World) -> Self {
        Self::at(Site::start(w, &[]))
    }

    fn at(site: Site) -> Self {
        Self { operator: site.api("operator"), reviewer: site.api("reviewer"), site }
    }

    /// Gives the plan's address.
    fn start_building(&self, mode: &str) -> String {
        let reply = self.operator.post("/api/v1/jobs/job/plans", json!({"mode": mode}));
        reply.assert_status(201).header("location").to_owned()
    }

    /// Gives the plan once it is no longer building.
    fn propose(&self, mode: &str) -> Value {
        let (path, mut plan) = (self.start_building(mode), Value::Null);
        eventually("the plan is built", || {
            plan = self.operator.get(&path).json();
            plan["state"] != "building"
        });
        plan
    }

    #[track_caller]
    fn approved(&self, mode: &str) -> Value {
        let plan = self.reviewer.post(&at(&self.propose(mode), "/approve"), json!({})).assert_status(200).json();
        assert_eq!(plan["state"], "approved");
        plan
    }

    fn read(&self, plan: &Value) -> Value {
        self.operator.get(&at(plan, "")).json()
    }

    fn ask_to_run(&self, plan: &Value) -> Reply {
        self.operator.post(&at(plan, "/run"), json!({}))
    }

    /// Has the executor run the plan, until the run has that state.
    #[track_caller]
    fn run(&self, plan: &Value, state: &str) -> Value {
        self.operator.wait_for_state(self.ask_to_run(plan).assert_status(201).header("location"), state)
    }
}

fn at(plan: &Value, rest: &str) -> String {
    format!("/api/v1/plans/{}{rest}", plan["id"])
}

/// The words that run a plan from a terminal.
fn command(plan: &Value) -> String {
    format!("{} --plan {}", plan["mode"].as_str().unwrap(), plan["id"])
}

/// One field of each entry of a list.
fn each(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|entry| entry[field].clone()).collect()
}

/// Runs the binary on a config of its own, which the site does not see.
fn run_elsewhere(w: &World, edit: impl FnOnce(&mut Value), words: &str) -> Outcome {
    let (mut config, path) = (w.config.clone(), w.folder.path().join("other.yaml"));
    edit(&mut config);
    std::fs::write(&path, serde_yaml::to_string(&config).unwrap()).unwrap();
    Process::spawn(w.bare_command(&words.split(' ').collect::<Vec<_>>()).arg("-c").arg(path)).wait()
}

/// The run that the executor made has ended well, and the source has lost exactly the expected rows.
#[track_caller]
fn assert_purged(w: &World) {
    w.assert_purged(&Outcome { code: Some(0), stdout: String::new(), stderr: String::new() });
}
