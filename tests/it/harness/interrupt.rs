use super::{Held, Process, Statement, World, json};

impl World {
    /// Starts a command, and holds its first DELETE on the source. The first batch is locked, and its copy committed.
    #[track_caller]
    pub fn start_until_delete(&mut self, words: &str) -> (Process, Held) {
        let trap = self.proxy_source().trap(Statement::is_delete);
        let run = self.start(words);
        let delete = trap.wait(&run);
        (run, delete)
    }

    /// Starts a command in batches of five roots, and lets it wait after the first until the guard is dropped.
    #[track_caller]
    pub fn start_until_second_batch(&mut self, words: &str) -> (Process, tempfile::TempPath) {
        let sentinel = self.folder.path().join("pause");
        self.config["processing"] =
            json!({"batch_size": 5, "workers": 1, "sleep_seconds": 0, "sentinel_file": sentinel});
        let (run, delete) = self.start_until_delete(words);
        std::fs::write(&sentinel, "").unwrap();
        delete.pass();
        run.wait_until("the first batch has gone", || self.destination.count("rowferry_batch WHERE state = 2") > 0);
        (run, tempfile::TempPath::try_from_path(sentinel).unwrap())
    }

    /// Kills an `archive` run whose first batch is on both sides.
    #[track_caller]
    pub fn crash_before_delete(&mut self) {
        let (run, delete) = self.start_until_delete("archive");
        run.kill();
        delete.cut();
    }

    /// Kills an `archive` run whose first batch has left the source, before it hears so.
    #[track_caller]
    pub fn crash_after_delete(&mut self) {
        let proxy = self.proxy_source();
        let trap = proxy.trap(Statement::is_delete);
        let run = self.start("archive");
        let mut held = trap.wait(&run);
        if !held.statement.is_commit() {
            let trap = proxy.trap(Statement::is_commit);
            held.pass();
            held = trap.wait(&run);
        }
        let before = self.rows(&self.source);
        run.kill();
        held.decide(super::Verdict::LoseAnswer);
        super::eventually("the delete has committed", || self.rows(&self.source) != before);
    }
}
