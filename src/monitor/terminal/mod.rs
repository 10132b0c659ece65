//! `bt watch` on a terminal.

mod screen;

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyEventKind, KeyModifiers};
use tokio::sync::mpsc::Receiver;
use tokio::time::MissedTickBehavior;

use self::screen::Screen;
use super::model::Model;
use super::wire::Update;

/// Keys are polled, because a thread that blocks on them could not be stopped with the future.
const KEY_PERIOD: Duration = Duration::from_millis(25);
const DRAW_PERIOD: Duration = Duration::from_millis(100);

/// The terminal in raw mode and on its alternate screen, for as long as this lives.
struct FullScreen(DefaultTerminal);

impl FullScreen {
    fn enter() -> io::Result<Self> {
        ratatui::try_init().map(Self).inspect_err(|_| ratatui::restore())
    }
}

impl Drop for FullScreen {
    fn drop(&mut self) {
        // This fails only if the terminal has gone, and then there is nobody to tell.
        let _ = ratatui::try_restore();
    }
}

/// Draws until the user quits, the terminal hangs up or `updates` closes.
pub async fn run(mut model: Model, mut updates: Receiver<Update>) -> io::Result<()> {
    let mut terminal = FullScreen::enter()?;
    let mut screen = Screen::default();
    let mut polls = tokio::time::interval(KEY_PERIOD);
    polls.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut next_draw = Instant::now();
    loop {
        tokio::select! {
            update = updates.recv() => match update {
                Some(update) => model.apply(update, Instant::now()),
                None => return Ok(()),
            },
            _ = polls.tick() => {
                // On a terminal that has hung up, crossterm's poll would spin and never return.
                if !io::stdout().is_terminal() {
                    return Ok(());
                }
                let now = Instant::now();
                while event::poll(Duration::ZERO)? {
                    next_draw = now;
                    let Event::Key(key) = event::read()? else { continue };
                    match key.code {
                        _ if key.kind == KeyEventKind::Release => {}
                        KeyCode::Char('c') if key.modifiers.contains(KeyModifiers::CONTROL) => return Ok(()),
                        KeyCode::Char('q') | KeyCode::Esc => return Ok(()),
                        code => screen.press(code),
                    }
                }
                if now >= next_draw {
                    terminal.0.draw(|frame| screen.draw(frame, &model, now))?;
                    next_draw = now + DRAW_PERIOD;
                }
            }
        }
    }
}
