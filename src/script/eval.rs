//! Runs expressions.
//!
//! Most scripts only compute with ordinary numbers, so [`quick`] tries that first, in registers and with
//! no effects. Whatever it declines is done in general by [`value`].

use super::operators::{self, Comparison, Unary, truth};
use super::{Assignment, Environment, Error, Expr};
use crate::Value;
use crate::blackboard::EXACT_IN_FLOAT;
use crate::input::quoted;

/// How [`quick`] says that it declines.
const DECLINED: f64 = f64::NAN;

/// An environment with no values.
pub(super) struct Nothing;

impl Environment for Nothing {
    fn get(&self, _: u32) -> Option<&Value> {
        None
    }
}

#[inline]
fn if_small(number: f64) -> f64 {
    if number.abs() < EXACT_IN_FLOAT { number } else { DECLINED }
}

/// The value as a double, if that loses nothing; otherwise NaN.
#[inline]
pub(super) fn as_small_number(value: &Value) -> f64 {
    match value {
        Value::Float(float) => if_small(*float),
        Value::Int(int) => if_small(*int as f64),
        Value::Bool(flag) => f64::from(*flag),
        Value::Numeral(numeral) => if_small(numeral.number.to_f64()),
        _ => DECLINED,
    }
}

/// The value of a constant or a variable, in place.
#[inline]
fn borrowed<'a>(expr: &'a Expr, environment: &'a impl Environment) -> Option<&'a Value> {
    match expr {
        Expr::Constant(value, _) => Some(value),
        Expr::Variable(variable) => environment.get(variable.id),
        _ => None,
    }
}

#[inline(always)]
fn quick(expr: &Expr, environment: &impl Environment) -> f64 {
    match expr {
        Expr::Constant(_, number) => *number,
        Expr::Variable(variable) => environment.get(variable.id).map_or(DECLINED, as_small_number),
        _ => quick_operator(expr, environment),
    }
}

fn quick_operator(expr: &Expr, environment: &impl Environment) -> f64 {
    let boolean =
        |number: f64, negate: bool| if number.is_nan() { DECLINED } else { f64::from((number != 0.0) != negate) };
    match expr {
        Expr::Arithmetic(operator, sides) => {
            if_small(operator.on_floats(quick(&sides[0], environment), quick(&sides[1], environment)))
        }
        Expr::Compare(comparison, sides) if *comparison != Comparison::In => {
            let (a, b) = (quick(&sides[0], environment), quick(&sides[1], environment));
            if let Some(order) = a.partial_cmp(&b) {
                return f64::from(comparison.decide(crate::Number::floats_are_close(a, b), order));
            }
            match (borrowed(&sides[0], environment), borrowed(&sides[1], environment)) {
                (Some(a), Some(b)) => comparison.apply(a, b).map_or(DECLINED, f64::from),
                _ => DECLINED,
            }
        }
        Expr::Logic { any, eager: false, sides } => {
            let left = boolean(quick(&sides[0], environment), false);
            if left == f64::from(!*any) { boolean(quick(&sides[1], environment), false) } else { left }
        }
        Expr::IsSet(variable) => f64::from(environment.get(*variable).is_some()),
        Expr::Unary(Unary::Not, inner) => boolean(quick(inner, environment), true),
        Expr::Unary(Unary::Negate, inner) => 0.0 - quick(inner, environment),
        Expr::Choose(parts) => match quick(&parts[0], environment) {
            condition if condition.is_nan() => DECLINED,
            condition => quick(&parts[if condition != 0.0 { 1 } else { 2 }], environment),
        },
        _ => DECLINED,
    }
}

#[inline]
pub(super) fn test(expr: &Expr, environment: &mut impl Environment) -> Result<bool, Error> {
    match quick(expr, environment) {
        number if number.is_nan() => truth(&value(expr, environment)?),
        number => Ok(number != 0.0),
    }
}

/// Runs a statement whose value nobody needs.
#[inline]
pub(super) fn execute(statement: &Expr, environment: &mut impl Environment) -> Result<(), Error> {
    if let Expr::Assign(assignment) = statement
        && quick_assign(assignment, environment).is_some()
    {
        return Ok(());
    }
    value(statement, environment).map(drop)
}

/// Assigns a small number to an entry that holds one already.
#[inline]
fn quick_assign(assignment: &Assignment, environment: &mut impl Environment) -> Option<()> {
    let Assignment { target, operator, value, .. } = assignment;
    let old = environment.get(target.id)?;
    let mut number = quick(value, environment);
    if let Some(operator) = operator {
        number = if_small(operator.on_floats(as_small_number(old), number));
    }
    let is_test = matches!(
        value,
        Expr::Compare(..)
            | Expr::IsSet(_)
            | Expr::Logic { .. }
            | Expr::Unary(Unary::Not, _)
            | Expr::Constant(Value::Bool(_), _)
    );
    let new = match old {
        _ if number.is_nan() => return None,
        Value::Int(_) if number as i64 as f64 == number => Value::Int(number as i64),
        Value::Int(_) | Value::Float(_) => Value::Float(number),
        Value::Bool(_) if is_test && operator.is_none() => Value::Bool(number != 0.0),
        _ => return None,
    };
    *environment.entry(target.id, false)? = Some(new);
    Some(())
}

pub(super) fn value(expr: &Expr, environment: &mut impl Environment) -> Result<Value, Error> {
    Ok(match expr {
        Expr::Constant(value, _) => value.clone(),
        Expr::Variable(variable) => environment.get(variable.id).ok_or_else(|| Error::unset(&variable.name))?.clone(),
        Expr::IsSet(variable) => environment.get(*variable).is_some().into(),
        Expr::Path(path, indexes) => {
            let indexes: Result<Vec<_>, Error> =
                indexes.iter().map(|it| Ok(value(it, environment)?.to_int()?)).collect();
            environment.path(*path, &indexes?)?
        }
        Expr::Field(whole, name) => operators::field(&value(whole, environment)?, name)?,
        Expr::Index(parts) => operators::item(&value(&parts[0], environment)?, &value(&parts[1], environment)?)?,
        Expr::List(items) => {
            operators::list(items.iter().map(|item| value(item, environment)).collect::<Result<_, _>>()?)?
        }
        Expr::Call(function, arguments) => match (value(&arguments[0], environment)?, &arguments[1..]) {
            (only, []) => function.of_one(&only)?,
            (first, rest) => {
                rest.iter().try_fold(first, |sum, next| function.of_two(&sum, &value(next, environment)?))?
            }
        },
        Expr::Unary(operator, inner) => operator.apply(&value(inner, environment)?)?,
        Expr::Arithmetic(operator, sides) => {
            operator.apply(&value(&sides[0], environment)?, &value(&sides[1], environment)?)?
        }
        Expr::Compare(comparison, sides) => {
            comparison.apply(&value(&sides[0], environment)?, &value(&sides[1], environment)?)?.into()
        }
        Expr::Chain(first, links) => {
            let mut left = value(first, environment)?;
            for (comparison, next) in links {
                let right = value(next, environment)?;
                if !comparison.apply(&left, &right)? {
                    return Ok(false.into());
                }
                left = right;
            }
            true.into()
        }
        Expr::Logic { any, eager, sides } => logic(*any, *eager, sides, environment)?.into(),
        Expr::Choose(parts) => {
            let chosen = operators::chooses_first(&value(&parts[0], environment)?)?;
            value(&parts[if chosen { 1 } else { 2 }], environment)?
        }
        Expr::Assign(assignment) => assign(assignment, environment)?,
    })
}

fn logic(any: bool, eager: bool, sides: &[Expr; 2], environment: &mut impl Environment) -> Result<bool, Error> {
    let mut side = |index: usize| truth(&value(&sides[index], environment)?);
    match side(0) {
        Ok(left) if left == any => Ok(if eager { side(1).map(|_| left)? } else { left }),
        Ok(_) => side(1),
        // One side can settle the answer though the other has no data, whichever is written first.
        Err(error) if error.is_no_data() => side(1).and_then(|right| if right == any { Ok(any) } else { Err(error) }),
        Err(error) => Err(error),
    }
}

fn assign(assignment: &Assignment, environment: &mut impl Environment) -> Result<Value, Error> {
    let Assignment { target, create, operator, value: expr } = assignment;
    let mut new = value(expr, environment)?;
    let missing = || format!("{} does not exist; `:=` creates a key", quoted(&target.name));
    let entry = environment.entry(target.id, *create).ok_or_else(missing)?;
    if let Some(operator) = operator {
        new = operator.apply(entry.as_ref().ok_or_else(|| Error::unset(&target.name))?, &new)?;
    }
    if let Some(old) = entry {
        new = operators::assigned(old, new).map_err(|why| format!("{} keeps its type: {why}", quoted(&target.name)))?;
    }
    Ok(entry.insert(new).clone())
}
