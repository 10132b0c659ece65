//! The one expression language: `Script` nodes, pre- and post-conditions, and expressions in bindings.
//!
//! It is BehaviorTree.CPP's, with fields, indexing, lists, `in` and a few functions added. A [`Resolver`]
//! turns names into numbers at load, and an [`Environment`] gives their values at run time.

mod eval;
mod lexer;
mod operators;
mod parser;
mod trial;

use std::fmt;
use std::sync::Arc;

use operators::{Arithmetic, Comparison, Function, Unary};

use crate::Value;
use crate::input::quoted;

/// A compiled script.
#[derive(Debug)]
pub struct Script {
    statements: Box<[Expr]>,
    /// What the script does with its variables, in the order in which that happens.
    pub(crate) accesses: Box<[(u32, Access)]>,
    /// A measure of the memory that it takes.
    pub(crate) tokens: usize,
}

impl Script {
    /// Compiles one or more statements.
    pub fn compile(code: &str, resolver: &mut dyn Resolver) -> Result<Self, String> {
        parser::parse(code, resolver)
    }

    /// Runs it for its effects.
    #[inline]
    pub fn run(&self, environment: &mut impl Environment) -> Result<(), Error> {
        self.statements.iter().try_for_each(|statement| eval::execute(statement, environment))
    }

    /// Runs it, and gives the value of its last statement.
    pub fn value(&self, environment: &mut impl Environment) -> Result<Value, Error> {
        eval::value(self.run_to_last(environment)?, environment)
    }

    /// Runs it, and tells whether its last statement is true.
    #[inline]
    pub fn test(&self, environment: &mut impl Environment) -> Result<bool, Error> {
        eval::test(self.run_to_last(environment)?, environment)
    }

    #[inline]
    fn run_to_last(&self, environment: &mut impl Environment) -> Result<&Expr, Error> {
        let (last, others) = self.statements.split_last().expect("an empty script does not compile");
        others.iter().try_for_each(|statement| eval::execute(statement, environment))?;
        Ok(last)
    }

    /// The variable that it reads, if that is all it does.
    pub fn as_variable(&self) -> Option<u32> {
        if let [Expr::Variable(variable)] = &*self.statements { Some(variable.id) } else { None }
    }

    /// Its answer as a condition, if that is the same whatever the variables hold.
    pub fn constant_answer(&self) -> Option<bool> {
        let looks_at_keys = self.accesses.iter().any(|(_, access)| *access == Access::Probe);
        if looks_at_keys { None } else { self.test(&mut eval::Nothing).ok() }
    }

    /// The variables that must have a value: those that the script reads and never tests with `is_set`.
    pub(crate) fn needed_variables(&self) -> impl Iterator<Item = u32> {
        let probed: foldhash::HashSet<_> = self.variables(Access::Probe).collect();
        self.variables(Access::Read).filter(move |variable| !probed.contains(variable))
    }

    /// The variables that the script accesses in one way.
    pub(crate) fn variables(&self, wanted: Access) -> impl Iterator<Item = u32> {
        self.accesses.iter().filter(move |(_, access)| *access == wanted).map(|(variable, _)| *variable)
    }

    /// Whether the script writes a variable that it has read, as `i += 1` does, so that two runs differ from one.
    pub(crate) fn accumulates(&self) -> bool {
        let mut first_access = foldhash::HashMap::default();
        self.accesses.iter().any(|&(variable, access)| {
            let first = *first_access.entry(variable).or_insert(access);
            matches!(first, Access::Read | Access::Probe) && matches!(access, Access::Write | Access::Update)
        })
    }

    /// Finds a type error at load. `known` holds the variables whose values are settled, and gives an example of each
    /// place in a message. A condition must also give a value that is true or false.
    pub fn check_types(&self, known: &impl Environment, is_condition: bool) -> Result<(), Error> {
        self.statements.iter().try_for_each(|statement| trial::check(statement, known, is_condition))
    }
}

/// What a script does with a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Reads it.
    Read,
    /// Creates or replaces it, with `:=`.
    Write,
    /// Changes what must already be there.
    Update,
    /// Asks whether it has a value, with `is_set`.
    Probe,
}

/// One step after a name.
#[derive(Clone, Copy, Debug)]
pub enum Step<'a> {
    /// `.name`
    Field(&'a str),
    /// `[index]`
    Index,
}

/// What a name stands for.
pub enum Target {
    /// A variable. The steps after it are looked up in its value at run time.
    Variable(u32),
    /// A place in a message, the steps included.
    Path(u32),
    /// A constant, the steps included.
    Constant(Value),
}

/// Gives names their meaning, at load.
pub trait Resolver {
    /// Resolves `name` and the steps after it, or says what is wrong with them.
    fn resolve(&mut self, name: &str, steps: &[Step], access: Access) -> Result<Target, String>;
}

/// Holds the values, at run time.
pub trait Environment {
    /// The value of a variable, if it has one.
    fn get(&self, variable: u32) -> Option<&Value>;

    /// The entry of a variable that is about to be written, or `None` if it does not exist and `create` is false.
    fn entry(&mut self, _variable: u32, _create: bool) -> Option<&mut Option<Value>> {
        None
    }

    /// The value at a [`Target::Path`], given the values of its indexes.
    fn path(&self, _path: u32, _indexes: &[i128]) -> Result<Value, Error> {
        Err(Error::wrong("there is no message to read"))
    }
}

/// Why a script stopped. It is boxed to keep results small.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<(String, bool)>);

impl Error {
    /// A mistake in the tree: an unset key or a wrong type.
    #[cold]
    pub fn wrong(message: impl Into<String>) -> Self {
        Self(Box::new((message.into(), false)))
    }

    /// The data gives no answer: NaN, an empty array or an index past its end.
    #[cold]
    pub fn no_data(message: impl Into<String>) -> Self {
        Self(Box::new((message.into(), true)))
    }

    #[cold]
    fn unset(name: &str) -> Self {
        Self::wrong(format!("{} has no value", quoted(name)))
    }

    /// What it displays as.
    pub fn message(&self) -> &str {
        &self.0.0
    }

    /// Whether this came from [`Self::no_data`].
    pub fn is_no_data(&self) -> bool {
        self.0.1
    }
}

impl From<String> for Error {
    fn from(message: String) -> Self {
        Self::wrong(message)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.0)
    }
}

impl std::error::Error for Error {}

/// The position in a list of `length` that `index` means. A negative index counts from the end.
pub fn position(index: i128, length: usize) -> Result<usize, Error> {
    let position = usize::try_from(if index < 0 { index + length as i128 } else { index });
    let outside = || Error::no_data(format!("there is no item {index} in an array of {length}"));
    position.ok().filter(|&position| position < length).ok_or_else(outside)
}

#[derive(Debug)]
struct Variable {
    id: u32,
    name: Arc<str>,
}

#[derive(Debug)]
enum Expr {
    /// A value, and its [`eval::as_small_number`].
    Constant(Value, f64),
    Variable(Variable),
    IsSet(u32),
    Path(u32, Box<[Expr]>),
    Field(Box<Expr>, Box<str>),
    Index(Box<[Expr; 2]>),
    List(Box<[Expr]>),
    Call(Function, Box<[Expr]>),
    Unary(Unary, Box<Expr>),
    Arithmetic(Arithmetic, Box<[Expr; 2]>),
    Compare(Comparison, Box<[Expr; 2]>),
    /// `a < b < c`
    Chain(Box<Expr>, Box<[(Comparison, Expr)]>),
    /// `||` if `any`, else `&&`. If `eager`, the right side assigns and so always runs, as in BehaviorTree.CPP.
    Logic {
        any: bool,
        eager: bool,
        sides: Box<[Expr; 2]>,
    },
    Choose(Box<[Expr; 3]>),
    Assign(Box<Assignment>),
}

#[derive(Debug)]
struct Assignment {
    target: Variable,
    create: bool,
    operator: Option<Arithmetic>,
    value: Expr,
}

impl Expr {
    fn constant(value: Value) -> Self {
        let number = eval::as_small_number(&value);
        Self::Constant(value, number)
    }
}
