//! Draws the model: the reason on top, then the rows of the tree that fit.

use std::time::Instant;

use ratatui::Frame;
use ratatui::crossterm::event::KeyCode;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Paragraph, Wrap};

use crate::Status;
use crate::monitor::model::{Look, Model, Run, Summary, Verdict};
use crate::monitor::text::printable;

/// How many running leaves are spelled out above the tree.
const MAX_DECIDING: usize = 3;
/// How many of their ancestors are named.
const MAX_PATH: usize = 4;

/// The scroll position.
#[derive(Default)]
pub struct Screen {
    top: usize,
    height: usize,
    /// Whether the user has scrolled, which stops the view from following the running path.
    is_pinned: bool,
}

impl Screen {
    /// Obeys a key that scrolls.
    pub fn press(&mut self, key: KeyCode) {
        self.top = match key {
            KeyCode::Up | KeyCode::Char('k') => self.top.saturating_sub(1),
            KeyCode::Down | KeyCode::Char('j') => self.top.saturating_add(1),
            KeyCode::PageUp => self.top.saturating_sub(self.height),
            KeyCode::PageDown | KeyCode::Char(' ') => self.top.saturating_add(self.height),
            KeyCode::Home | KeyCode::Char('g') => 0,
            KeyCode::End | KeyCode::Char('G') => usize::MAX,
            KeyCode::Char('f') => return self.is_pinned = !self.is_pinned,
            _ => return,
        };
        self.is_pinned = true;
    }

    /// Draws the whole screen.
    pub fn draw(&mut self, frame: &mut Frame, model: &Model, now: Instant) {
        let summary = model.summary(now);
        let deciding = model.run().map(|run| run.tree.deciding(&run.nodes)).unwrap_or_default();
        let header = header(&summary, model.run(), &deciding);

        // Wrapping between words may take one more row than the width alone suggests.
        let width = usize::from(frame.area().width.max(1));
        let rows = |line: &Line| if line.width() <= width { 1 } else { line.width().div_ceil(width) + 1 };
        let height = header.iter().map(rows).sum::<usize>().min(usize::from(frame.area().height / 2));
        let parts = [Constraint::Length(height as u16), Constraint::Fill(1), Constraint::Length(2)];
        let [top, middle, bottom] = Layout::vertical(parts).areas(frame.area());
        frame.render_widget(Paragraph::new(header).wrap(Wrap { trim: false }), top);

        let block = Block::new().borders(Borders::TOP).title(format!("─ {} ", printable(&summary.source)));
        let body = block.inner(middle);
        frame.render_widget(block, middle);
        let mut position = String::new();
        if let Some(run) = model.run() {
            self.draw_tree(frame, body, run, deciding.first().copied(), summary.verdict == Verdict::Silent);
            let last = run.nodes.len().min(self.top + self.height);
            position = format!(" · nodes {}-{last} of {}", self.top + 1, run.nodes.len());
        }
        let follow = if self.is_pinned { "off" } else { "on" };
        let keys = format!("q quit · ↑↓ PgUp PgDn Home End scroll · f follow ({follow}){position}");
        frame.render_widget(Paragraph::new(vec![Line::raw(summary.timing), Line::raw(keys).dim()]), bottom);
    }

    fn draw_tree(&mut self, frame: &mut Frame, area: Rect, run: &Run, deciding: Option<usize>, is_stale: bool) {
        self.height = usize::from(area.height);
        if let Some(node) = deciding.filter(|_| !self.is_pinned)
            && !(self.top..self.top.saturating_add(self.height)).contains(&node)
        {
            self.top = node.saturating_sub(self.height * 2 / 3);
        }
        self.top = self.top.min(run.nodes.len().saturating_sub(self.height));
        let shown = self.top..run.nodes.len().min(self.top + self.height);

        // Deep in a tree, the outer levels are cut off to leave room for the names.
        let levels = usize::from(area.width / 6).max(1);
        let deepest = shown.clone().map(|node| run.tree.depth(node)).max().unwrap_or(0);
        let rows: Vec<_> = shown.map(|node| row(run, node, deepest.saturating_sub(levels))).collect();
        let style = if is_stale { Style::new().dim() } else { Style::new() };
        frame.render_widget(Paragraph::new(rows).style(style), area);
    }
}

fn header(summary: &Summary, run: Option<&Run>, deciding: &[usize]) -> Vec<Line<'static>> {
    let colour = match summary.verdict {
        Verdict::Tree(status) => symbol_and_colour(Look::Idle.after(status)).1,
        Verdict::Silent => Color::Red,
        Verdict::Paused | Verdict::Waiting => Color::Magenta,
    };
    let verdict = format!(" {} ", summary.verdict.name()).fg(colour).reversed().bold();
    let mut lines = vec![Line::from(vec![verdict, " ".into(), printable(&summary.headline).bold()])];
    lines.extend(summary.warnings.iter().map(|warning| Line::raw(format!("! {}", printable(warning))).yellow().bold()));
    let Some(run) = run else { return lines };
    for &node in deciding.iter().take(MAX_DECIDING) {
        let mut path: Vec<_> = std::iter::successors(Some(node), |&node| run.tree.parent(node))
            .take(MAX_PATH + 1)
            .map(|node| run.tree.label(node))
            .collect();
        if run.tree.depth(node) > MAX_PATH {
            path.push("…".to_owned());
        }
        path.reverse();
        let (symbol, colour) = symbol_and_colour(run.nodes[node].look);
        lines.push(Line::raw(printable(&format!("{symbol} {}", path.join(" > ")))).fg(colour));
        lines.push(Line::raw(printable(&format!("  {}", run.nodes[node].remarks(run.clock)))));
    }
    if deciding.len() > MAX_DECIDING {
        lines.push(Line::raw(format!("  and {} more", deciding.len() - MAX_DECIDING)));
    }
    lines
}

/// One node, without the guide lines of the first `cut` levels.
fn row(run: &Run, node: usize, cut: usize) -> Line<'static> {
    let tree = &run.tree;
    let mut guides: Vec<_> = std::iter::successors(Some(node), |&node| tree.parent(node))
        .take(tree.depth(node).saturating_sub(cut))
        .map(|step| match (step == node, tree.parent(step).is_some_and(|parent| tree.end(parent) > tree.end(step))) {
            (true, true) => "├ ",
            (true, false) => "└ ",
            (false, true) => "│ ",
            (false, false) => "  ",
        })
        .collect();
    guides.reverse();

    let view = &run.nodes[node];
    let (symbol, colour) = symbol_and_colour(view.look);
    let (style, word) = match (view.status, view.look) {
        (_, Look::Idle) => (Style::new().dim(), String::new()),
        (_, Look::Running) => (Style::new().fg(colour).bold(), " RUNNING".to_owned()),
        (Status::Idle, look) => (Style::new().fg(colour), format!(" last {}", look.name())),
        (_, look) => (Style::new().fg(colour), format!(" {}", look.name())),
    };
    let remarks = if view.hidden > 0 { Style::new().yellow() } else { Style::new() };
    Line::from(vec![
        guides.concat().dim(),
        Span::styled(format!("{symbol} {}", printable(&tree.label(node))), style),
        Span::styled(word, style.dim()),
        Span::styled(format!("  {}", printable(&view.remarks(run.clock))), remarks),
    ])
}

fn symbol_and_colour(look: Look) -> (char, Color) {
    match look {
        Look::Idle => ('·', Color::Gray),
        Look::Running => ('▶', Color::Cyan),
        Look::Success => ('✓', Color::Green),
        Look::Failure => ('✗', Color::Red),
        Look::Skipped => ('»', Color::Gray),
        Look::Halted => ('■', Color::Magenta),
    }
}

#[cfg(test)]
mod tests {
    use ratatui::Terminal;
    use ratatui::backend::TestBackend;
    use ratatui::buffer::Buffer;

    use super::*;
    use crate::monitor::fixtures::*;
    use crate::monitor::wire::{TreeState, TreeStatus, TreeStructure, Update};

    fn draw(screen: &mut Screen, model: &Model, width: u16, height: u16) -> Buffer {
        let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        terminal.draw(|frame| screen.draw(frame, model, Instant::now())).unwrap().buffer.clone()
    }

    fn rows(buffer: &Buffer) -> Vec<String> {
        let rows = buffer.content.chunks(usize::from(buffer.area.width.max(1)));
        rows.map(|row| row.iter().map(|cell| cell.symbol()).collect::<String>().trim_end().to_owned()).collect()
    }

    /// 50,000 nodes named by their index, of which node 40,000 runs.
    fn large(parent: fn(i32) -> i32) -> Model {
        let nodes = (0..50_000).map(|n| node(if n == 0 { -1 } else { parent(n) }, &format!("N{n}"), "Action"));
        let status = (0..50_000).map(|n| u8::from(n == 40_000)).collect();
        model_of([
            Update::Structure(TreeStructure { nodes: nodes.collect(), ..structure() }),
            Update::State(TreeState { run: RUN, status, result: vec![0; 50_000], ..TreeState::default() }),
        ])
    }

    #[test]
    fn the_reason_comes_first_and_the_tree_is_coloured() {
        let mut model = driving();
        feed(&mut model, [Update::Status(TreeStatus { unconfirmed_cancels: vec!["Spin".into()], ..status() })]);
        let buffer = draw(&mut Screen::default(), &model, 80, 12);
        assert_eq!(
            rows(&buffer),
            [
                " RUNNING  drive: waiting for the server",
                "! Cancel not confirmed, so the robot may still be acting: Spin",
                "▶ ReactiveSequence > Dock > ForceSuccess > drive (Move)",
                "  2.0 s · waiting for the server · {\"left\":3}",
                "─ /bt_executor · main.xml ──────────────────────────────────────────────────────",
                "▶ ReactiveSequence RUNNING",
                "├ ✓ IsSafe last SUCCESS",
                "└ ▶ Dock RUNNING",
                "  └ ▶ ForceSuccess RUNNING",
                "    └ ▶ drive (Move) RUNNING  2.0 s · waiting for the server · {\"left\":3}",
                "tick 1000 at 100 Hz · mean 20 µs, max 90 µs · late by up to 1.0 ms · 0 overruns",
                "q quit · ↑↓ PgUp PgDn Home End scroll · f follow (on) · nodes 1-5 of 5",
            ]
        );
        assert_eq!((buffer[(4, 6)].fg, buffer[(4, 7)].fg), (Color::Green, Color::Cyan));
    }

    #[test]
    fn the_view_follows_the_running_node_until_the_user_scrolls() {
        for model in [large(|_| 0), large(|n| n - 1)] {
            let mut screen = Screen::default();
            let mut shows_after = |key, text: &str| {
                screen.press(key);
                rows(&draw(&mut screen, &model, 80, 24)).iter().any(|row| row.contains(text))
            };
            assert!(shows_after(KeyCode::Null, "N40000 RUNNING"));
            assert!(shows_after(KeyCode::End, "N49999"));
            assert!(!shows_after(KeyCode::Home, "N40000 RUNNING"));
            assert!(shows_after(KeyCode::Char('f'), "N40000 RUNNING"));
        }
    }

    #[test]
    fn control_characters_are_drawn_as_text() {
        let mut model = driving();
        feed(&mut model, [events(10, vec![because(event(1001, GUARD, Status::Failure), "a\x1b[2Jb")])]);
        let rows = rows(&draw(&mut Screen::default(), &model, 80, 12));
        assert!(rows.contains(&r"├ ✗ IsSafe FAILURE  a\u{1b}[2Jb".to_owned()), "{rows:#?}");
    }

    #[test]
    fn a_terminal_of_any_size_is_filled() {
        for (width, height) in [(0, 0), (1, 1), (3, 40), (200, 2)] {
            let buffer = draw(&mut Screen::default(), &driving(), width, height);
            assert_eq!(rows(&buffer).len(), usize::from(height));
        }
    }
}
