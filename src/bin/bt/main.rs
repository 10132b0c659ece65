//! `bt`: checks, simulates and draws trees, and looks at running ones.

#[cfg(feature = "ros")]
mod live;
mod simulate;

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;
use std::sync::Arc;

use bt_executor::bindings::{Backend, Bindings};
use bt_executor::check::Options;
use bt_executor::describe::{self, Format};
use bt_executor::{Diagnostics, Program, Registry};
use clap::{Args, Parser};

/// Checks, simulates, draws and watches behavior trees.
#[derive(Parser)]
#[command(name = "bt", version)]
enum Command {
    /// Report every problem in a tree and its bindings. Exits 1 if one is an error.
    Check {
        #[command(flatten)]
        files: Files,
        /// A root key that gets its value from outside the tree.
        #[arg(long, value_name = "KEY", value_delimiter = ',')]
        given: Vec<String>,
        /// Print one JSON object a line.
        #[arg(long)]
        json: bool,
        /// Exit 1 on a warning too.
        #[arg(long)]
        deny_warnings: bool,
    },
    /// Run a tree with scripted leaves on a virtual clock. Exits 1 if an expectation fails.
    Simulate(simulate::Arguments),
    /// Draw a tree.
    Graph {
        #[command(flatten)]
        files: Files,
        #[arg(long, value_enum, default_value = "text")]
        format: Format,
    },
    /// Print a Groot2 model of the bound leaves, and of the built-in nodes that Groot2 lacks.
    Palette {
        /// The bindings file: a path or a package:// URL.
        #[arg(long, value_name = "FILE")]
        bindings: Option<String>,
        /// The same as --bindings.
        #[arg(conflicts_with = "bindings")]
        file: Option<String>,
    },
    #[cfg(feature = "ros")]
    #[command(flatten)]
    Live(live::Command),
}

#[derive(Args)]
struct Files {
    /// A path, a package:// URL, or XML text.
    tree: String,
    /// The bindings file. Without one, an unknown leaf is taken to be your own.
    #[arg(long, value_name = "FILE")]
    bindings: Option<String>,
    /// Which BehaviorTree of the file is the main one.
    #[arg(long, value_name = "ID")]
    main_tree: Option<String>,
}

impl Files {
    fn bindings(&self, diagnostics: &mut Diagnostics) -> Bindings {
        Bindings::read(self.bindings.as_deref().unwrap_or(""), diagnostics)
    }

    fn load(&self, given: Vec<String>, diagnostics: &mut Diagnostics) -> Option<Arc<Program>> {
        let mut registry = Registry::default();
        registry.trust_unknown_leaves = self.bindings.is_none();
        let options = Options { main_tree: self.main_tree.clone().unwrap_or_default(), given };
        self.bindings(diagnostics).load(&self.tree, registry, backend(), &options, diagnostics)
    }
}

fn backend() -> &'static dyn Backend {
    #[cfg(feature = "ros")]
    if std::env::var_os("AMENT_PREFIX_PATH").is_some_and(|prefixes| !prefixes.is_empty()) {
        return &bt_executor::ros::TypesOnly;
    }
    &bt_executor::bindings::WithoutRos
}

/// Prints findings with their excerpts, in colour on a terminal.
fn render(
    diagnostics: &Diagnostics,
    out: impl anstream::stream::RawStream + anstream::stream::AsLockedWrite,
) -> io::Result<()> {
    let mut out = BufWriter::new(anstream::AutoStream::auto(out));
    diagnostics.sorted().iter().try_for_each(|diagnostic| writeln!(out, "{}\n", diagnostic.render()))?;
    out.flush()
}

fn refuse(diagnostics: &Diagnostics) -> io::Result<bool> {
    render(diagnostics, io::stderr()).map(|()| false)
}

fn print_findings(diagnostics: &Diagnostics, json: bool, out: &mut impl Write) -> io::Result<()> {
    if json {
        return diagnostics.sorted().iter().try_for_each(|diagnostic| writeln!(out, "{}", diagnostic.to_json()));
    }
    render(diagnostics, io::stdout())?;
    let count = |number, noun| format!("{number} {noun}{}", if number == 1 { "" } else { "s" });
    match (diagnostics.errors(), diagnostics.warnings()) {
        (0, 0) => writeln!(out, "ok"),
        (errors, warnings) => writeln!(out, "{}, {}", count(errors, "error"), count(warnings, "warning")),
    }
}

/// Tells whether the command succeeded.
fn run(command: Command, out: &mut impl Write) -> io::Result<bool> {
    let mut diagnostics = Diagnostics::default();
    match command {
        Command::Check { files, given, json, deny_warnings } => {
            let passed =
                files.load(given, &mut diagnostics).is_some() && !(deny_warnings && diagnostics.warnings() > 0);
            // The verdict stands though a reader such as `head` has gone.
            ignore_closed_pipe(print_findings(&diagnostics, json, out).map(|()| true)).map(|_| passed)
        }
        Command::Simulate(arguments) => simulate::run(&arguments, out),
        Command::Graph { files, format } => match files.load(Vec::new(), &mut diagnostics) {
            Some(program) => ignore_closed_pipe(describe::graph(&program, format, out).map(|()| true)),
            None => refuse(&diagnostics),
        },
        Command::Palette { bindings, file } => {
            let (bindings, mut registry) =
                (Bindings::read(&bindings.or(file).unwrap_or_default(), &mut diagnostics), Registry::default());
            bindings.register(&mut registry, backend(), |_| false, &mut diagnostics);
            render(&diagnostics, io::stderr())?;
            if diagnostics.errors() > 0 { Ok(false) } else { describe::palette(&registry, out).map(|()| true) }
        }
        #[cfg(feature = "ros")]
        Command::Live(command) => live::run(command).map(|()| true),
    }
}

fn ignore_closed_pipe(outcome: io::Result<bool>) -> io::Result<bool> {
    outcome.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(true) } else { Err(error) })
}

fn main() -> ExitCode {
    let mut out = BufWriter::new(io::stdout());
    let outcome = run(Command::parse(), &mut out)
        .and_then(|passed| ignore_closed_pipe(out.flush().map(|()| true)).map(|_| passed));
    match outcome {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            if error.kind() != io::ErrorKind::BrokenPipe {
                eprintln!("error: {error}");
            }
            ExitCode::FAILURE
        }
    }
}
