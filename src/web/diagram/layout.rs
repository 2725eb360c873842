//! Gives each box its place. All text is monospaced, so its width is known without a browser.

use super::tree::Entry;

pub const BOX_HEIGHT: usize = 46;
const ROW_HEIGHT: usize = 58;
const MARGIN: usize = 2;
const PADDING: usize = 11;
/// From a parent to the trunk that its children's lines leave from.
const STEM: usize = 16;
/// Past this width, a tree is drawn as an outline, where a level costs a line and not a whole box.
const WIDEST_TREE: usize = 1280;

pub struct Layout {
    pub width: usize,
    pub height: usize,
    pub boxes: Vec<Placed>,
}

pub struct Placed {
    pub entry: Entry,
    pub x: usize,
    pub y: usize,
    pub width: usize,
    /// The SVG path from its parent.
    pub line: String,
}

pub fn place(entries: Vec<Entry>) -> Layout {
    let tree = arrange(entries.clone(), false);
    if tree.width <= WIDEST_TREE { tree } else { arrange(entries, true) }
}

/// In a tree, a first child shares its parent's row. In an outline, every box has a row of its own.
fn arrange(entries: Vec<Entry>, as_outline: bool) -> Layout {
    let depths = entries.iter().map(|entry| entry.depth + 1).max().unwrap_or(0);
    let (mut box_widths, mut line_widths) = (vec![0; depths], vec![0; depths]);
    for entry in &entries {
        box_widths[entry.depth] = box_widths[entry.depth].max(box_width(entry));
        line_widths[entry.depth] = line_widths[entry.depth].max(small(&entry.link).max(small(&entry.kind)) + 26);
    }

    let mut boxes: Vec<Placed> = Vec::with_capacity(entries.len());
    let mut y = MARGIN;
    for entry in entries {
        let (mut x, mut line) = (MARGIN, String::new());
        if let Some(parent) = entry.parent {
            let shares_row = !as_outline && parent + 1 == boxes.len();
            y += if shares_row { 0 } else { ROW_HEIGHT };
            let (parent, middle) = (&boxes[parent], y + BOX_HEIGHT / 2);
            let right = parent.x + parent.width;
            let trunk = STEM + if as_outline { parent.x } else { right };
            x = trunk + line_widths[entry.depth];
            let turn = format!("V{} q0 6 6 6 H{x}", middle - 6);
            line = match (shares_row, as_outline) {
                (true, _) => format!("M{right} {middle} H{x}"),
                (false, true) => format!("M{trunk} {} {turn}", parent.y + BOX_HEIGHT),
                (false, false) => format!("M{trunk} {} {turn}", parent.y + BOX_HEIGHT / 2),
            };
        }
        boxes.push(Placed { x, y, width: box_widths[entry.depth], line, entry });
    }
    let width = boxes.iter().map(|placed| placed.x + placed.width).max().unwrap_or(0) + MARGIN;
    Layout { width, height: y + BOX_HEIGHT + MARGIN, boxes }
}

fn box_width(entry: &Entry) -> usize {
    let top = large(&entry.name) + small(&entry.figure);
    let bottom = small(&entry.key) + small(&entry.order);
    top.max(bottom) + 2 * PADDING + 16
}

/// The width of text at 13 px, in a font whose letters are at most 0.61 as wide as they are high.
fn large(text: &str) -> usize {
    (text.chars().count() * 13 * 61).div_ceil(100)
}

/// The same at 11 px.
fn small(text: &str) -> usize {
    (text.chars().count() * 11 * 61).div_ceil(100)
}
