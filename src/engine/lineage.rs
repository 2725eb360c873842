//! The real links between the rows of a batch, and what follows from them: the size of each family, which roots must
//! stay, and an order for rows that refer to each other. No server is needed here.

use std::collections::HashMap;

/// A row of the batch. The first are its roots.
pub type Row = u32;

/// Pairs of rows, looked up by the first of each.
struct Pairs(Vec<(Row, Row)>);

impl Pairs {
    fn new(pairs: impl Iterator<Item = (Row, Row)>) -> Self {
        let mut pairs: Vec<_> = pairs.collect();
        pairs.sort_unstable();
        Self(pairs)
    }

    fn of(&self, row: Row) -> impl Iterator<Item = Row> {
        let start = self.0.partition_point(|&(first, _)| first < row);
        self.0[start..].iter().take_while(move |&&(first, _)| first == row).map(|&(_, second)| second)
    }
}

pub struct Lineage {
    roots: Row,
    children: Pairs,
    parents: Pairs,
    /// By row: the number of the last search that reached it.
    reached: Vec<u32>,
    searches: u32,
}

impl Lineage {
    /// `belonging` has a parent and a child for each link through which a row goes with another.
    pub fn new(rows: usize, roots: usize, belonging: &[(Row, Row)]) -> Self {
        Self {
            roots: roots as Row,
            children: Pairs::new(belonging.iter().copied()),
            parents: Pairs::new(belonging.iter().map(|&(parent, child)| (child, parent))),
            reached: vec![0; rows],
            searches: 0,
        }
    }

    pub fn family_sizes(&mut self) -> Vec<usize> {
        (0..self.roots).map(|root| self.family(root).len()).collect()
    }

    /// The roots that must stay, each with its reason: those whose families have a `stuck` row, and then those whose
    /// families have a row that is blocked by one that no longer leaves. `blocking` has a blocker, its target and a reason.
    pub fn held<R: Copy>(&mut self, mut stuck: Vec<(Row, R)>, blocking: &[(Row, Row, R)]) -> Vec<(Row, R)> {
        let mut targets: HashMap<Row, Vec<(Row, R)>> = HashMap::new();
        blocking
            .iter()
            .for_each(|&(blocker, target, reason)| targets.entry(blocker).or_default().push((target, reason)));
        let mut leaving_with = vec![0u32; self.reached.len()];
        if !stuck.is_empty() && !blocking.is_empty() {
            (0..self.roots).flat_map(|root| self.family(root)).for_each(|row| leaving_with[row as usize] += 1);
        }
        let (mut held, mut climbed) = (Vec::new(), vec![false; self.reached.len()]);
        while let Some((row, reason)) = stuck.pop() {
            if std::mem::replace(&mut climbed[row as usize], true) {
                continue;
            }
            stuck.extend(self.parents.of(row).map(|parent| (parent, reason)));
            if row >= self.roots {
                continue;
            }
            held.push((row, reason));
            for member in if blocking.is_empty() { Vec::new() } else { self.family(row) } {
                leaving_with[member as usize] -= 1;
                if leaving_with[member as usize] == 0 {
                    stuck.extend(targets.get(&member).into_iter().flatten());
                }
            }
        }
        held
    }

    fn family(&mut self, root: Row) -> Vec<Row> {
        self.searches += 1;
        self.reached[root as usize] = self.searches;
        let (mut family, mut next) = (vec![root], 0);
        while let Some(&row) = family.get(next) {
            let reached = &mut self.reached;
            let is_new = |child: &Row| std::mem::replace(&mut reached[*child as usize], self.searches) != self.searches;
            family.extend(self.children.of(row).filter(is_new));
            next += 1;
        }
        family
    }
}

/// For each row, how many layers of rows refer to it: 0 if none does. `None` for a row in a cycle, or above one.
pub fn heights(rows: usize, references: &[(Row, Row)]) -> Vec<Option<u32>> {
    let parents = Pairs::new(references.iter().map(|&(parent, child)| (child, parent)));
    let mut children_left = vec![0u32; rows];
    references.iter().for_each(|&(parent, _)| children_left[parent as usize] += 1);
    let mut heights = vec![None; rows];
    let mut layer: Vec<Row> = (0..rows as Row).filter(|&row| children_left[row as usize] == 0).collect();
    for height in 0.. {
        layer.iter().for_each(|&row| heights[row as usize] = Some(height));
        let is_freed = |parent: &Row| {
            children_left[*parent as usize] -= 1;
            children_left[*parent as usize] == 0
        };
        layer = layer.iter().flat_map(|&row| parents.of(row)).filter(is_freed).collect();
        if layer.is_empty() {
            break;
        }
    }
    heights
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shared_row_counts_in_both_families() {
        assert_eq!(Lineage::new(5, 2, &[(0, 2), (2, 3), (1, 3), (3, 4), (0, 4)]).family_sizes(), [4, 3]);
    }

    #[test]
    fn a_root_that_stays_keeps_back_those_that_its_rows_block() {
        // Row 3 belongs to root 0 and blocks root 1. Row 4 blocks root 2, and leaves with it all the same.
        let mut lineage = Lineage::new(5, 3, &[(0, 3), (0, 4), (2, 4)]);
        let mut held = lineage.held(vec![(3, "stuck")], &[(3, 1, "blocked"), (4, 2, "blocked")]);
        held.sort_unstable();
        assert_eq!(held, [(0, "stuck"), (1, "blocked")]);
    }

    #[test]
    fn rows_that_block_each_other_leave_together() {
        assert_eq!(Lineage::new(2, 2, &[]).held(vec![], &[(0, 1, ()), (1, 0, ())]), []);
    }

    #[test]
    fn a_row_stands_above_all_that_refer_to_it_and_a_cycle_has_no_height() {
        let heights = heights(6, &[(0, 1), (1, 2), (0, 2), (3, 4), (4, 5), (5, 4)]);
        assert_eq!(heights, [Some(2), Some(1), Some(0), None, None, None]);
    }
}
