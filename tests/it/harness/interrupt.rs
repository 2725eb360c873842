use super::{Held, Process, Statement, World};

impl World {
    /// Starts a command, and holds its first DELETE on the source. The first batch is locked, and its copy committed.
    #[track_caller]
    pub fn start_until_delete(&mut self, words: &str) -> (Process, Held) {
        let trap = self.proxy_source().trap(Statement::is_delete);
        let run = self.start(words);
        let delete = trap.wait(&run);
        (run, delete)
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
