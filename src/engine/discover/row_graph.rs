//! The links between the rows of a batch, and what follows from them: the size of each family, which roots must be
//! skipped, and an order for rows that refer to each other. Nothing here needs a server.

use std::collections::HashMap;

/// The number of a row in the batch. The roots have the lowest numbers.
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

pub struct RowGraph {
    roots: Row,
    children: Pairs,
    parents: Pairs,
    /// For each row, the number of the last search that reached it.
    last_search: Vec<u32>,
    searches: u32,
}

impl RowGraph {
    /// `moving` has a (parent, child) pair for each link through which a child is moved with its parent.
    pub fn new(rows: usize, roots: usize, moving: &[(Row, Row)]) -> Self {
        Self {
            roots: roots as Row,
            children: Pairs::new(moving.iter().copied()),
            parents: Pairs::new(moving.iter().map(|&(parent, child)| (child, parent))),
            last_search: vec![0; rows],
            searches: 0,
        }
    }

    pub fn family_sizes(&mut self) -> Vec<usize> {
        (0..self.roots).map(|root| self.family(root).len()).collect()
    }

    /// Returns the roots that must be skipped, each with its reason. These are the roots whose families have a `stuck`
    /// row, and then the roots whose families are blocked by a row that is not moved as a result. Each entry of
    /// `blocking` has the blocking row, the blocked row and a reason.
    pub fn skipped_roots<R: Copy>(&mut self, mut stuck: Vec<(Row, R)>, blocking: &[(Row, Row, R)]) -> Vec<(Row, R)> {
        let mut targets: HashMap<Row, Vec<(Row, R)>> = HashMap::new();
        blocking
            .iter()
            .for_each(|&(blocker, target, reason)| targets.entry(blocker).or_default().push((target, reason)));
        let mut moving_families = vec![0u32; self.last_search.len()];
        if !stuck.is_empty() && !blocking.is_empty() {
            (0..self.roots).flat_map(|root| self.family(root)).for_each(|row| moving_families[row as usize] += 1);
        }
        let (mut skipped, mut visited) = (Vec::new(), vec![false; self.last_search.len()]);
        while let Some((row, reason)) = stuck.pop() {
            if std::mem::replace(&mut visited[row as usize], true) {
                continue;
            }
            stuck.extend(self.parents.of(row).map(|parent| (parent, reason)));
            if row >= self.roots {
                continue;
            }
            skipped.push((row, reason));
            for related in if blocking.is_empty() { Vec::new() } else { self.family(row) } {
                moving_families[related as usize] -= 1;
                if moving_families[related as usize] == 0 {
                    stuck.extend(targets.get(&related).into_iter().flatten());
                }
            }
        }
        skipped
    }

    fn family(&mut self, root: Row) -> Vec<Row> {
        self.searches += 1;
        self.last_search[root as usize] = self.searches;
        let (mut family, mut next) = (vec![root], 0);
        while let Some(&row) = family.get(next) {
            let last_search = &mut self.last_search;
            let is_new =
                |child: &Row| std::mem::replace(&mut last_search[*child as usize], self.searches) != self.searches;
            family.extend(self.children.of(row).filter(is_new));
            next += 1;
        }
        family
    }
}

/// Returns each row's height: the length of the longest chain of rows that refer to it, or 0 if none does. It is `None`
/// for a row that is in a cycle, or is an ancestor of one that is.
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
        assert_eq!(RowGraph::new(5, 2, &[(0, 2), (2, 3), (1, 3), (3, 4), (0, 4)]).family_sizes(), [4, 3]);
    }

    #[test]
    fn skipping_a_root_also_skips_the_roots_that_its_rows_block() {
        // Row 3 belongs to root 0 and blocks root 1. Row 4 blocks root 2, but also belongs to it, so both are moved.
        let mut row_graph = RowGraph::new(5, 3, &[(0, 3), (0, 4), (2, 4)]);
        let mut skipped = row_graph.skipped_roots(vec![(3, "stuck")], &[(3, 1, "blocked"), (4, 2, "blocked")]);
        skipped.sort_unstable();
        assert_eq!(skipped, [(0, "stuck"), (1, "blocked")]);
    }

    #[test]
    fn rows_that_block_each_other_move_together() {
        assert_eq!(RowGraph::new(2, 2, &[]).skipped_roots(vec![], &[(0, 1, ()), (1, 0, ())]), []);
    }

    #[test]
    fn a_row_is_higher_than_all_that_refer_to_it_and_a_cycle_has_no_height() {
        let heights = heights(6, &[(0, 1), (1, 2), (0, 2), (3, 4), (4, 5), (5, 4)]);
        assert_eq!(heights, [Some(2), Some(1), Some(0), None, None, None]);
    }
}
