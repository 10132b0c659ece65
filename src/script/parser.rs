//! Tokens to expressions, by precedence climbing.

use super::lexer::{self, Token};
use super::operators::{self, Arithmetic, Comparison, Function, Unary};
use super::{Access, Assignment, Expr, Resolver, Script, Step, Target, Variable};
use crate::input::{one_of, quoted};
use crate::{Value, limits};

const CHOICE: u8 = 1;
const COMPARISON: u8 = 4;
const PREFIX: u8 = 9;

pub(super) fn parse(code: &str, resolver: &mut dyn Resolver) -> Result<Script, String> {
    if code.len() > limits::SCRIPT_BYTES {
        return Err(format!("the script is longer than the limit of {} MiB", limits::SCRIPT_BYTES >> 20));
    }
    let mut parser =
        Parser { rest: code, token: Token::End, resolver, depth: 0, assignments: 0, tokens: 0, accesses: Vec::new() };
    parser.advance()?;
    let mut statements = Vec::new();
    loop {
        while parser.eat(";")? {}
        if parser.token == Token::End {
            break;
        }
        let statement = parser.expression(0)?.0;
        // BehaviorTree.CPP needs no `;` between statements. That can be meant only from an assignment to a name:
        // `x := 2 (a + b)` would silently assign 2.
        let may_run_on = matches!(statement, Expr::Assign(_)) && parser.starts_a_statement();
        if !may_run_on && !matches!(parser.token, Token::End | Token::Symbol(";")) {
            return Err(parser.expected("an operator"));
        }
        statements.push(statement);
    }
    if statements.is_empty() {
        return Err("the script is empty".into());
    }
    Ok(Script { statements: statements.into(), accesses: parser.accesses.into(), tokens: parser.tokens })
}

/// An expression and its height, which bounds the stack that evaluating or dropping it takes.
struct Parsed(Expr, usize);

/// The fields and indexes after a value, with an expression for each index, and the greatest height of those.
struct Steps<'a> {
    steps: Vec<Step<'a>>,
    indexes: Vec<Expr>,
    height: usize,
}

impl Steps<'_> {
    fn apply_to(self, Parsed(whole, height): Parsed) -> Result<Parsed, String> {
        let mut indexes = self.indexes.into_iter();
        self.steps.iter().try_fold(Parsed(whole, height.max(self.height)), |Parsed(whole, height), step| match step {
            Step::Field(field) => above(height, Expr::Field(Box::new(whole), (*field).into())),
            Step::Index => above(height, Expr::Index(Box::new([whole, indexes.next().expect("one for each step")]))),
        })
    }
}

fn too_deep() -> String {
    format!("the script nests deeper than the limit of {} levels", limits::SCRIPT_DEPTH)
}

fn above(height: usize, expr: Expr) -> Result<Parsed, String> {
    if height < limits::SCRIPT_DEPTH { Ok(Parsed(expr, height + 1)) } else { Err(too_deep()) }
}

enum Infix {
    Logic { any: bool },
    Compare(Comparison),
    Arithmetic(Arithmetic),
}

fn infix(token: Token) -> Option<(u8, Infix)> {
    let (Token::Symbol(symbol) | Token::Name(symbol @ "in")) = token else { return None };
    let compare = |comparison| (COMPARISON, Infix::Compare(comparison));
    Some(match symbol {
        "||" => (2, Infix::Logic { any: true }),
        "&&" => (3, Infix::Logic { any: false }),
        "==" => compare(Comparison::Equal),
        "!=" => compare(Comparison::NotEqual),
        "<" => compare(Comparison::Less),
        "<=" => compare(Comparison::LessOrEqual),
        ">" => compare(Comparison::Greater),
        ">=" => compare(Comparison::GreaterOrEqual),
        "in" => compare(Comparison::In),
        "|" => (5, Infix::Arithmetic(Arithmetic::BitOr)),
        "^" => (5, Infix::Arithmetic(Arithmetic::BitXor)),
        "&" => (6, Infix::Arithmetic(Arithmetic::BitAnd)),
        "+" => (7, Infix::Arithmetic(Arithmetic::Add)),
        "-" => (7, Infix::Arithmetic(Arithmetic::Subtract)),
        ".." => (7, Infix::Arithmetic(Arithmetic::Join)),
        "*" => (8, Infix::Arithmetic(Arithmetic::Multiply)),
        "/" => (8, Infix::Arithmetic(Arithmetic::Divide)),
        _ => return None,
    })
}

fn assignment_operator(token: Token) -> Option<Option<Arithmetic>> {
    match token {
        Token::Symbol(":=" | "=") => Some(None),
        Token::Symbol("+=") => Some(Some(Arithmetic::Add)),
        Token::Symbol("-=") => Some(Some(Arithmetic::Subtract)),
        Token::Symbol("*=") => Some(Some(Arithmetic::Multiply)),
        Token::Symbol("/=") => Some(Some(Arithmetic::Divide)),
        _ => None,
    }
}

struct Parser<'a, 'r> {
    rest: &'a str,
    token: Token<'a>,
    resolver: &'r mut dyn Resolver,
    depth: usize,
    assignments: usize,
    tokens: usize,
    accesses: Vec<(u32, Access)>,
}

impl<'a> Parser<'a, '_> {
    fn advance(&mut self) -> Result<Token<'a>, String> {
        self.tokens += 1;
        Ok(std::mem::replace(&mut self.token, lexer::next(&mut self.rest)?))
    }

    /// Whether a name comes next, and is assigned to or compared.
    fn starts_a_statement(&self) -> bool {
        let mut rest = self.rest;
        let makes_a_statement = |next| {
            assignment_operator(next).is_some() || matches!(next, Token::Symbol("==" | "!=" | "<" | "<=" | ">" | ">="))
        };
        matches!(self.token, Token::Name(_)) && lexer::next(&mut rest).is_ok_and(makes_a_statement)
    }

    fn eat(&mut self, symbol: &str) -> Result<bool, String> {
        let found = self.token == Token::Symbol(symbol);
        if found {
            self.advance()?;
        }
        Ok(found)
    }

    fn expect(&mut self, symbol: &str) -> Result<(), String> {
        if self.eat(symbol)? { Ok(()) } else { Err(self.expected(&quoted(symbol))) }
    }

    fn expected(&self, what: &str) -> String {
        let hint = if matches!(self.token, Token::Name("and" | "or")) { " (write `&&` or `||`)" } else { "" };
        format!("expected {what}, found {}{hint}", self.token.describe())
    }

    fn expression(&mut self, weakest: u8) -> Result<Parsed, String> {
        self.depth += 1;
        if self.depth > limits::SCRIPT_DEPTH {
            return Err(too_deep());
        }
        let mut left = self.operand(weakest)?;
        while let Some((strength, operator)) = infix(self.token).filter(|&(strength, _)| strength >= weakest) {
            self.advance()?;
            left = self.binary(left, strength, operator)?;
        }
        if weakest <= CHOICE && self.eat("?")? {
            let then = self.expression(0)?;
            self.expect(":")?;
            let otherwise = self.expression(CHOICE)?;
            left = above(left.1.max(then.1).max(otherwise.1), Expr::Choose(Box::new([left.0, then.0, otherwise.0])))?;
        }
        if assignment_operator(self.token).is_some() {
            return Err(format!("the left of {} must be a key; `==` compares", self.token.describe()));
        }
        self.depth -= 1;
        Ok(left)
    }

    fn binary(&mut self, left: Parsed, strength: u8, operator: Infix) -> Result<Parsed, String> {
        let assignments = self.assignments;
        let right = self.expression(strength + 1)?;
        let mut height = left.1.max(right.1);
        let expr = match operator {
            Infix::Arithmetic(operator) => Expr::Arithmetic(operator, Box::new([left.0, right.0])),
            Infix::Logic { any } => {
                Expr::Logic { any, eager: self.assignments > assignments, sides: Box::new([left.0, right.0]) }
            }
            Infix::Compare(first) if matches!(infix(self.token), Some((COMPARISON, _))) => {
                let mut links = vec![(first, right.0)];
                while let Some((_, Infix::Compare(comparison))) = infix(self.token) {
                    self.advance()?;
                    let next = self.expression(COMPARISON + 1)?;
                    height = height.max(next.1);
                    links.push((comparison, next.0));
                }
                Expr::Chain(Box::new(left.0), links.into())
            }
            Infix::Compare(comparison) => Expr::Compare(comparison, Box::new([left.0, right.0])),
        };
        above(height, expr)
    }

    fn operand(&mut self, weakest: u8) -> Result<Parsed, String> {
        let constant = |value| Ok(Parsed(Expr::constant(value), 0));
        if !matches!(
            self.token,
            Token::Number(_) | Token::Text(_) | Token::Name(_) | Token::Symbol("(" | "[" | "-" | "~" | "!")
        ) {
            return Err(self.expected("a value"));
        }
        let operator = match self.advance()? {
            Token::Number(number) => return constant(number.into()),
            Token::Text(text) => return constant(text.into()),
            Token::Name(word @ ("true" | "false")) => return constant((word == "true").into()),
            Token::Name("is_set") if self.token == Token::Symbol("(") => return self.is_set(),
            Token::Name(name) if self.token == Token::Symbol("(") => return self.call(name),
            Token::Name(name) => {
                return match assignment_operator(self.token).filter(|_| weakest == 0) {
                    Some(operator) => self.assignment(name, operator),
                    None => self.reference(name),
                };
            }
            Token::Symbol("(") => {
                let inner = self.expression(0)?;
                self.expect(")")?;
                return self.with_steps(inner);
            }
            Token::Symbol("[") => {
                let list = self.list()?;
                return self.with_steps(list);
            }
            Token::Symbol("-") => Unary::Negate,
            Token::Symbol("~") => Unary::Complement,
            _ => Unary::Not,
        };
        let Parsed(inner, height) = self.expression(PREFIX)?;
        above(height, Expr::Unary(operator, Box::new(inner)))
    }

    fn assignment(&mut self, name: &str, operator: Option<Arithmetic>) -> Result<Parsed, String> {
        let create = self.advance()? == Token::Symbol(":=");
        let access = if create { Access::Write } else { Access::Update };
        let Target::Variable(id) = self.resolver.resolve(name, &[], access)? else {
            return Err(format!("{} cannot be assigned to", quoted(name)));
        };
        self.assignments += 1;
        let Parsed(value, height) = self.expression(0)?;
        if operator.is_some() {
            self.accesses.push((id, Access::Read));
        }
        self.accesses.push((id, access));
        let target = Variable { id, name: name.into() };
        above(height, Expr::Assign(Box::new(Assignment { target, create, operator, value })))
    }

    /// Reads the fields and indexes after a value.
    fn steps(&mut self) -> Result<Steps<'a>, String> {
        let (mut steps, mut indexes, mut height) = (Vec::new(), Vec::new(), 0);
        loop {
            if self.eat(".")? {
                let Token::Name(field) = self.token else { return Err(self.expected("a field's name")) };
                self.advance()?;
                steps.push(Step::Field(field));
            } else if self.eat("[")? {
                let index = self.expression(0)?;
                self.expect("]")?;
                height = height.max(index.1);
                indexes.push(index.0);
                steps.push(Step::Index);
            } else {
                return Ok(Steps { steps, indexes, height });
            }
        }
    }

    fn with_steps(&mut self, whole: Parsed) -> Result<Parsed, String> {
        self.steps()?.apply_to(whole)
    }

    fn reference(&mut self, name: &str) -> Result<Parsed, String> {
        let after = self.steps()?;
        match self.resolver.resolve(name, &after.steps, Access::Read)? {
            Target::Constant(value) => Ok(Parsed(Expr::constant(value), 0)),
            Target::Path(path) => above(after.height, Expr::Path(path, after.indexes.into())),
            Target::Variable(id) => {
                self.accesses.push((id, Access::Read));
                after.apply_to(Parsed(Expr::Variable(Variable { id, name: name.into() }), 0))
            }
        }
    }

    fn items(&mut self, close: &str) -> Result<(Vec<Expr>, usize), String> {
        let (mut items, mut height) = (Vec::new(), 0);
        while !self.eat(close)? {
            let item = self.expression(0)?;
            height = height.max(item.1);
            items.push(item.0);
            if !self.eat(",")? {
                self.expect(close)?;
                break;
            }
        }
        Ok((items, height))
    }

    fn list(&mut self) -> Result<Parsed, String> {
        let (items, height) = self.items("]")?;
        let constant = |item: &Expr| if let Expr::Constant(value, _) = item { Some(value.clone()) } else { None };
        match items.iter().map(constant).collect::<Option<Vec<Value>>>() {
            Some(values) => above(height, Expr::constant(operators::list(values).map_err(|error| error.to_string())?)),
            None => above(height, Expr::List(items.into())),
        }
    }

    fn is_set(&mut self) -> Result<Parsed, String> {
        self.advance()?;
        let Token::Name(name) = self.token else { return Err(self.expected("a key's name, with no quotes")) };
        self.advance()?;
        self.expect(")")?;
        let Target::Variable(id) = self.resolver.resolve(name, &[], Access::Probe)? else {
            return Err(format!("{} always has a value; `is_set` takes a key or a port", quoted(name)));
        };
        self.accesses.push((id, Access::Probe));
        Ok(Parsed(Expr::IsSet(id), 0))
    }

    fn call(&mut self, name: &str) -> Result<Parsed, String> {
        let Some((_, function, counts)) = Function::ALL.iter().find(|(known, ..)| *known == name) else {
            let help =
                one_of(name, Function::ALL.iter().map(|(known, ..)| *known).chain(["is_set"])).unwrap_or_default();
            return Err(format!("there is no function {}; {help}", quoted(name)));
        };
        self.advance()?;
        let (arguments, height) = self.items(")")?;
        if !counts.contains(&arguments.len()) {
            return Err(format!("`{name}` cannot take {} arguments", arguments.len()));
        }
        above(height, Expr::Call(*function, arguments.into()))
    }
}
