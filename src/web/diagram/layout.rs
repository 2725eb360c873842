//! Computes the position of each box. All text is monospaced, so its width is known without a browser.

use super::tree::Entry;

const MARGIN: usize = 2;
const PADDING: usize = 11;
/// The space between two texts in a box, and between a parent and the vertical line that its children branch from.
const GAP: usize = 16;
/// The length that a line needs in addition to its label.
const LINE_ENDS: usize = 26;
/// A wider tree would be scaled down until it is unreadable.
pub const MAX_WIDTH: usize = 1280;
const MAX_TREE_HEIGHT: usize = 900;

pub struct Layout {
    pub width: usize,
    pub height: usize,
    pub box_height: usize,
    pub boxes: Vec<Placed>,
    /// The positions of the text columns. Only an outline has them.
    pub columns: Option<Columns>,
}

pub struct Placed {
    pub entry: Entry,
    pub x: usize,
    pub y: usize,
    pub width: usize,
    /// The SVG path from its parent.
    pub line: String,
}

/// Distances from a box's right edge.
pub struct Columns {
    pub key: usize,
    pub order: usize,
}

/// A small job reads best as a tree, and a large one as an outline.
pub fn place(entries: Vec<Entry>) -> Layout {
    let tree = tree(entries.clone());
    if tree.width <= MAX_WIDTH && tree.height <= MAX_TREE_HEIGHT { tree } else { outline(entries) }
}

/// Lays out two-line boxes from left to right. A first child shares its parent's row.
fn tree(entries: Vec<Entry>) -> Layout {
    const HEIGHT: usize = 46;
    let box_widths = widest_by_depth(&entries, |entry| {
        (large_text_width(&entry.name) + small_text_width(&entry.figure))
            .max(small_text_width(&entry.key) + small_text_width(&entry.order))
            + GAP
            + 2 * PADDING
    });
    let line_widths =
        widest_by_depth(&entries, |entry| small_text_width(&entry.link).max(small_text_width(&entry.kind)) + LINE_ENDS);
    let (mut boxes, mut y) = (Vec::<Placed>::new(), MARGIN);
    for entry in entries {
        let (mut x, mut line) = (MARGIN, String::new());
        if let Some(index) = entry.parent {
            let (parent, is_first) = (&boxes[index], index + 1 == boxes.len());
            let right = parent.x + parent.width;
            x = right + GAP + line_widths[entry.depth];
            y += if is_first { 0 } else { HEIGHT + 12 };
            line = match is_first {
                true => format!("M{right} {} H{x}", y + HEIGHT / 2),
                false => elbow((right + GAP, parent.y + HEIGHT / 2), (x, y + HEIGHT / 2)),
            };
        }
        boxes.push(Placed { x, y, width: box_widths[entry.depth], line, entry });
    }
    let width = boxes.iter().map(|placed| placed.x + placed.width).max().unwrap_or(0) + MARGIN;
    Layout { width, height: y + HEIGHT + MARGIN, box_height: HEIGHT, boxes, columns: None }
}

/// Lays out one-line boxes from top to bottom, all ending at the same edge. Each level is indented by only the width
/// of a connecting line, so deep jobs stay narrow.
fn outline(entries: Vec<Entry>) -> Layout {
    const HEIGHT: usize = 28;
    let widest =
        |text: fn(&Entry) -> &String| entries.iter().map(|entry| small_text_width(text(entry))).max().unwrap_or(0);
    let order = PADDING + widest(|entry| &entry.figure) + GAP + widest(|entry| &entry.order);
    let columns = Columns { order, key: order + GAP + widest(|entry| &entry.key) };
    // Siblings line up; one long label does not push other branches aside.
    let mut line_widths = vec![0; entries.len()];
    for (entry, parent) in entries.iter().filter_map(|entry| Some((entry, entry.parent?))) {
        line_widths[parent] =
            line_widths[parent].max(small_text_width(&entry.link) + small_text_width(&entry.kind) + 8 + LINE_ENDS);
    }
    let mut boxes = Vec::<Placed>::new();
    for entry in entries {
        let (mut x, y, mut line) = (MARGIN, MARGIN + boxes.len() * (HEIGHT + 6), String::new());
        if let Some(index) = entry.parent {
            let trunk = boxes[index].x + GAP;
            x = trunk + line_widths[index];
            line = elbow((trunk, boxes[index].y + HEIGHT), (x, y + HEIGHT / 2));
        }
        boxes.push(Placed { x, y, width: 0, line, entry });
    }
    let names_end =
        boxes.iter().map(|placed| placed.x + PADDING + large_text_width(&placed.entry.name)).max().unwrap_or(0);
    let edge = names_end + GAP + columns.key;
    boxes.iter_mut().for_each(|placed| placed.width = edge - placed.x);
    let height = boxes.last().map_or(0, |last| last.y) + HEIGHT + MARGIN;
    Layout { width: edge + MARGIN, height, box_height: HEIGHT, boxes, columns: Some(columns) }
}

fn widest_by_depth(entries: &[Entry], width: impl Fn(&Entry) -> usize) -> Vec<usize> {
    let mut widths = vec![0; entries.iter().map(|entry| entry.depth + 1).max().unwrap_or(0)];
    for entry in entries {
        widths[entry.depth] = widths[entry.depth].max(width(entry));
    }
    widths
}

/// An SVG path that goes down, turns a rounded corner, and goes right.
fn elbow(from: (usize, usize), to: (usize, usize)) -> String {
    format!("M{} {} V{} q0 6 6 6 H{}", from.0, from.1, to.1 - 6, to.0)
}

/// The width of text at 13 px, in a font whose letters are at most 0.61 as wide as they are high.
fn large_text_width(text: &str) -> usize {
    (text.chars().count() * 13 * 61).div_ceil(100)
}

/// The width of text at 11 px.
fn small_text_width(text: &str) -> usize {
    (text.chars().count() * 11 * 61).div_ceil(100)
}
