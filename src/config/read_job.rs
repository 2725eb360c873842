//! Reads a job, and the settings that it can inherit from the top level of the file.

use super::field::{Block, Field};
use super::read_relations::{self, columns, name};
use super::setting::Inheritance;
use super::{Filter, Job, Logging, Method, OnConflict, Processing, Review, Schedule, Verification, Window, yaml};

const KEYS: &[&str] = &[
    "root_table",
    "primary_key",
    "where",
    "relations",
    "processing",
    "verification",
    "on_conflict",
    "logging",
    "review",
    "schedule",
    "window",
];
const MAX_NAME_CHARS: usize = 255;
const MAX_COUNT: u64 = 1_000_000_000;

impl Job {
    pub(super) fn read(job_name: &str, field: &Field, top_level: &Block) -> Option<Self> {
        let is_invalid =
            job_name.trim() != job_name || job_name.contains(char::is_control) || matches!(job_name, "" | "." | "..");
        if is_invalid || job_name.chars().count() > MAX_NAME_CHARS {
            field.report(format!(
                "a job's name must have 1 to {MAX_NAME_CHARS} printable characters, with no space at either end"
            ));
        }
        let block = field.block(KEYS);
        let root_table =
            block.required("root_table", "name the table whose rows `where` selects").and_then(|f| name(&f));
        let primary_key = block
            .required("primary_key", "name the primary key column or columns of `root_table`")
            .and_then(|f| columns(&f));
        let filter = block
            .required("where", "give an SQL condition on the rows of `root_table`. To select every row, write \"1=1\"")
            .and_then(|field| Filter::parse(field.text()?).map_err(|why| field.report(why)).ok());
        let relations = read_relations::read(&block, root_table.as_deref(), primary_key.as_deref());
        let choices = [("stop", OnConflict::Stop), ("keep_both", OnConflict::KeepBoth)];
        let on_conflict = block.get("on_conflict").and_then(|field| field.choice(&choices)).unwrap_or_default();
        let mut inheritance = Inheritance { job: &block, top_level, effective: Vec::new() };
        Some(Self {
            processing: Processing::read(&mut inheritance),
            verification: Verification::read(&mut inheritance),
            review: Review::read(&mut inheritance),
            logging: Logging::read(&mut inheritance),
            settings: inheritance.effective,
            schedule: block.given("schedule").and_then(|field| Schedule::read(&field)),
            window: block.given("window").and_then(|field| Window::read(&field)),
            yaml: yaml::print(job_name, field.node),
            name: job_name.to_owned(),
            root_table: root_table?,
            primary_key: primary_key?,
            filter: filter?,
            relations,
            on_conflict,
        })
    }
}

impl Processing {
    pub(super) fn read(inheritance: &mut Inheritance) -> Self {
        let keys = [
            "batch_size",
            "batch_delete_size",
            "sleep_seconds",
            "delete_sleep_seconds",
            "sentinel_file",
            "workers",
            "max_rows_per_second",
            "max_threads_running",
            "max_family_rows",
        ];
        let mut layers = inheritance.layers("processing", &keys);
        let count = |field: &Field| field.integer(1..=MAX_COUNT);
        // A job can set 0 to remove a limit that is set at the top level.
        let limit = |field: &Field| field.integer(0..=MAX_COUNT).filter(|&limit: &u64| limit > 0);
        Self {
            batch_size: layers.read("batch_size", "adjusted automatically", count),
            batch_delete_size: layers.read("batch_delete_size", "chosen automatically", count),
            sleep: layers.read("sleep_seconds", "adjusted to the source's load", Field::seconds),
            delete_sleep: layers.read("delete_sleep_seconds", "0", Field::seconds).unwrap_or_default(),
            sentinel_file: layers.read_text("sentinel_file", "none").map(Into::into),
            workers: layers
                .read("workers", "1 if a sleep is set, otherwise chosen automatically", |field| field.integer(1..=64)),
            max_rows_per_second: layers.read("max_rows_per_second", "no limit", limit),
            max_threads_running: layers.read("max_threads_running", "no limit", limit),
            max_family_rows: layers.read("max_family_rows", "1000000", count).unwrap_or(1_000_000),
        }
    }
}

impl Verification {
    pub(super) fn read(inheritance: &mut Inheritance) -> Self {
        let mut layers = inheritance.layers("verification", &["method", "skip_verification"]);
        let methods = [("sha256", Method::Sha256), ("count", Method::Count)];
        Self {
            method: layers.read("method", "sha256", |field| field.choice(&methods)).unwrap_or_default(),
            skip: layers.read("skip_verification", "false", Field::flag).unwrap_or(false),
        }
    }
}
