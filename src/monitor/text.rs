//! Makes text from a message fit to show.

/// Replaces what a terminal would obey, or what would reorder a line, with a visible escape.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}') {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// Cuts a text that is kept for each node or each change, so that memory stays bounded.
pub fn clipped(text: &str) -> String {
    const MAX_CHARS: usize = 1000;
    match text.char_indices().nth(MAX_CHARS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// A duration in the unit that suits it.
pub fn duration(seconds: f64) -> String {
    match seconds.max(0.0) {
        s if s < 1e-3 => format!("{:.0} µs", s * 1e6),
        s if s < 0.01 => format!("{:.1} ms", s * 1e3),
        s if s < 1.0 => format!("{:.0} ms", s * 1e3),
        s if s < 120.0 => format!("{s:.1} s"),
        s => format!("{} min {} s", s as u64 / 60, s as u64 % 60),
    }
}

/// A number and its noun, such as `1 node` or `3 nodes`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_become_visible() {
        assert_eq!(printable("é\x1b[2J\n\u{9b}\u{202e}"), r"é\u{1b}[2J\n\u{9b}\u{202e}");
    }

    #[test]
    fn long_text_is_cut_between_characters() {
        assert_eq!(clipped(&"é".repeat(5000)), "é".repeat(1000) + "…");
    }

    #[test]
    fn durations_pick_their_unit() {
        let shown = [f64::NAN, 42e-6, 0.0025, 0.25, 3.0, 125.0].map(duration);
        assert_eq!(shown, ["0 µs", "42 µs", "2.5 ms", "250 ms", "3.0 s", "2 min 5 s"]);
    }
}
