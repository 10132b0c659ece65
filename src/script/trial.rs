//! Finds type errors at load, by running every branch of an expression on examples.
//!
//! The operators are the ones that run later, so the two cannot disagree about what fits.

use super::operators::{self, truth};
use super::{Environment, Error, Expr};
use crate::Value;

/// What is known at load of an expression's value.
#[derive(Clone)]
enum Known {
    Nothing,
    /// Only its type, of which this is an example.
    Like(Value),
    Exactly(Value),
}

impl Known {
    /// The values to try. For an unknown one, they are one of each type that an operator may want.
    fn examples(&self) -> Vec<Value> {
        match self {
            Self::Nothing => vec![Value::Int(1), "1".into(), Value::list([Value::Int(1)])],
            Self::Like(value) | Self::Exactly(value) => vec![value.clone()],
        }
    }

    /// The result of an operator on examples. An example number is always 1, which every operator on numbers takes.
    fn like(result: Value) -> Self {
        match result {
            Value::Int(_) | Value::UInt(_) | Value::Float(_) | Value::Numeral(_) => Self::Like(Value::Int(1)),
            Value::Text(_) => Self::Like("1".into()),
            other => Self::Like(other),
        }
    }
}

pub(super) fn check(expr: &Expr, known: &impl Environment, is_condition: bool) -> Result<(), Error> {
    if is_condition { condition(expr, known).map(drop) } else { examine(expr, known).map(drop) }
}

/// Checks a condition, and gives its answer if that is settled.
fn condition(expr: &Expr, known: &impl Environment) -> Result<Option<bool>, Error> {
    Ok(match unary(&examine(expr, known)?, |value| truth(value).map(Value::Bool))? {
        Known::Exactly(Value::Bool(answer)) => Some(answer),
        _ => None,
    })
}

fn unary(operand: &Known, apply: impl Fn(&Value) -> Result<Value, Error>) -> Result<Known, Error> {
    binary(operand, &Known::Exactly(Value::Int(0)), |value, _| apply(value))
}

/// Fails if the operator refuses every pair of examples.
fn binary(left: &Known, right: &Known, apply: impl Fn(&Value, &Value) -> Result<Value, Error>) -> Result<Known, Error> {
    let (mut results, mut refusal) = (Vec::new(), None);
    for left in left.examples() {
        for right in right.examples() {
            match apply(&left, &right) {
                Ok(result) => results.push(result),
                Err(error) if error.is_no_data() => return Ok(Known::Nothing),
                Err(error) => refusal = refusal.or(Some(error)),
            }
        }
    }
    let is_one_type = results.windows(2).all(|pair| pair[0].number().is_some() == pair[1].number().is_some());
    match (results.pop(), left, right) {
        (None, ..) => refusal.map_or(Ok(Known::Nothing), Err),
        (Some(result), Known::Exactly(_), Known::Exactly(_)) => Ok(Known::Exactly(result)),
        (Some(result), ..) if is_one_type => Ok(Known::like(result)),
        _ => Ok(Known::Nothing),
    }
}

fn examine(expr: &Expr, known: &impl Environment) -> Result<Known, Error> {
    let of = |expr| examine(expr, known);
    let a_boolean = Known::Like(true.into());
    Ok(match expr {
        Expr::Constant(value, _) => Known::Exactly(value.clone()),
        Expr::Variable(variable) => known.get(variable.id).cloned().map_or(Known::Nothing, Known::Exactly),
        Expr::IsSet(_) => a_boolean,
        Expr::Path(path, indexes) => {
            for index in indexes {
                unary(&of(index)?, |index| Ok(index.to_int().map(|_| index.clone())?))?;
            }
            known.path(*path, &[]).map_or(Known::Nothing, Known::like)
        }
        Expr::Field(whole, name) => match of(whole)? {
            Known::Nothing => Known::Nothing,
            whole => unary(&whole, |whole| operators::field(whole, name))?,
        },
        Expr::Index(parts) => match binary(&of(&parts[0])?, &of(&parts[1])?, operators::item)? {
            // The items of one list can have different types.
            Known::Like(_) => Known::Nothing,
            item => item,
        },
        Expr::List(items) => items.iter().try_for_each(|item| of(item).map(drop)).map(|()| Known::Nothing)?,
        Expr::Call(function, arguments) => match (of(&arguments[0])?, &arguments[1..]) {
            (only, []) => unary(&only, |only| function.of_one(only))?,
            (first, rest) => {
                rest.iter().try_fold(first, |sum, next| binary(&sum, &of(next)?, |a, b| function.of_two(a, b)))?
            }
        },
        Expr::Unary(operator, inner) => unary(&of(inner)?, |value| operator.apply(value))?,
        Expr::Arithmetic(operator, sides) => binary(&of(&sides[0])?, &of(&sides[1])?, |a, b| operator.apply(a, b))?,
        Expr::Compare(comparison, sides) => {
            binary(&of(&sides[0])?, &of(&sides[1])?, |a, b| comparison.apply(a, b).map(Value::Bool))?
        }
        Expr::Chain(first, links) => {
            let mut left = of(first)?;
            for (comparison, next) in links {
                let right = of(next)?;
                binary(&left, &right, |a, b| comparison.apply(a, b).map(Value::Bool))?;
                left = right;
            }
            a_boolean
        }
        // A side that a literal rules out never runs, as in `level == 'any' || msg.level < level`.
        Expr::Logic { any, sides, .. } => match condition(&sides[0], known)? {
            Some(left) if left == *any => Known::Exactly(left.into()),
            left => match (left, condition(&sides[1], known)?) {
                (Some(_), Some(right)) => Known::Exactly(right.into()),
                _ => a_boolean,
            },
        },
        Expr::Choose(parts) => {
            let chosen = match of(&parts[0])? {
                Known::Exactly(value) => Some(operators::chooses_first(&value)),
                _ => None,
            };
            match chosen {
                Some(Ok(first)) => of(&parts[if first { 1 } else { 2 }])?,
                _ => of(&parts[1]).and(of(&parts[2])).map(|_| Known::Nothing)?,
            }
        }
        Expr::Assign(assignment) => of(&assignment.value)?,
    })
}
