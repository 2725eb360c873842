use anyhow::{Context, Result};

/// A schema, its data and its job, from `benches/workloads`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Workload {
    pub name: &'static str,
    pub roots: u64,
}

pub const SHOP: Workload = Workload { name: "shop", roots: 100_000 };
pub const FLAT: Workload = Workload { name: "flat", roots: 600_000 };
pub const HUGE: Workload = Workload { name: "huge", roots: 6 };
pub const ALL: [Workload; 6] = [
    SHOP,
    FLAT,
    Workload { name: "wide", roots: 12_000 },
    Workload { name: "skewed", roots: 40_000 },
    Workload { name: "graph", roots: 12_000 },
    Workload { name: "sparse", roots: 2_000_000 },
];

impl Workload {
    pub fn schema(self) -> Result<String> {
        file(&format!("{}.schema.sql", self.name))
    }

    pub fn data(self) -> Result<String> {
        Ok(format!(
            "SET @roots = {};\n{}\n{}",
            self.roots,
            file("numbers.sql")?,
            file(&format!("{}.data.sql", self.name))?
        ))
    }

    pub fn job(self) -> Result<String> {
        file(&format!("{}.job.yaml", self.name))
    }
}

fn file(name: &str) -> Result<String> {
    let path = format!("{}/benches/workloads/{name}", env!("CARGO_MANIFEST_DIR"));
    Ok(std::fs::read_to_string(&path).with_context(|| path)?.trim_end().to_owned())
}
