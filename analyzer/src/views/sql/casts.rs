//! Rounds a fraction that is cast to an integer, as PostgreSQL and DuckDB do. polars cuts it off.

use std::collections::BTreeSet;

use sqlparser::ast::{
    BinaryOperator, DataType, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgumentList,
    FunctionArguments, Ident, SelectItem, Statement, Value,
};

use super::dialect::{each_query, select_lists};
use super::expressions::is_named;

const GIVE_FRACTIONS: &str = "avg mean median quantile_cont percentile_cont stddev stddev_samp variance var_samp sqrt pow \
     power exp ln log log2 log10 round";
const KEEP_FRACTIONS: [&str; 7] = ["abs", "coalesce", "greatest", "least", "max", "min", "sum"];

/// The names that a query gives to fractions. No stored column is one.
#[derive(Default)]
pub struct Fractions(BTreeSet<String>);

impl Fractions {
    pub fn named_in(statements: &mut Vec<Statement>) -> Self {
        let mut fractions = Self::default();
        each_query(statements, |query| {
            for item in select_lists(&mut query.body).into_iter().flatten() {
                if let SelectItem::ExprWithAlias { expr, alias } = item
                    && fractions.includes(expr)
                {
                    fractions.0.insert(alias.value.clone());
                }
            }
        });
        fractions
    }

    pub fn round_if_cast(&self, cast: &mut Expr) {
        use DataType::{BigInt, HugeInt, Int, Int4, Int8, Integer, SmallInt};
        if let Expr::Cast { expr, data_type, .. } = cast
            && matches!(
                data_type,
                SmallInt(_) | Int(_) | Int4(_) | Int8(_) | Integer(_) | BigInt(_) | HugeInt
            )
            && self.includes(expr)
        {
            **expr = round((**expr).clone());
        }
    }

    fn includes(&self, expr: &Expr) -> bool {
        use BinaryOperator::{Divide, Minus, Modulo, Multiply, Plus};
        match expr {
            Expr::Identifier(name) => self.0.contains(&name.value),
            Expr::CompoundIdentifier(names) => {
                names.last().is_some_and(|it| self.0.contains(&it.value))
            }
            Expr::Value(it) => {
                matches!(&it.value, Value::Number(number, _) if number.contains('.'))
            }
            Expr::Nested(inner) | Expr::UnaryOp { expr: inner, .. } => self.includes(inner),
            Expr::BinaryOp { op: Divide, .. } => true,
            Expr::BinaryOp { left, op: Plus | Minus | Multiply | Modulo, right } => {
                self.includes(left) || self.includes(right)
            }
            Expr::Function(call @ Function { args: FunctionArguments::List(list), .. }) => {
                let is_fraction = |argument: &FunctionArg| matches!(argument, FunctionArg::Unnamed(FunctionArgExpr::Expr(it)) if self.includes(it));
                GIVE_FRACTIONS.split(' ').any(|name| is_named(call, &[name]))
                    || is_named(call, &KEEP_FRACTIONS) && list.args.iter().any(is_fraction)
            }
            _ => false,
        }
    }
}

fn round(fraction: Expr) -> Expr {
    Expr::Function(Function {
        name: Ident::new("round").into(),
        args: FunctionArguments::List(FunctionArgumentList {
            args: vec![FunctionArg::Unnamed(FunctionArgExpr::Expr(fraction))],
            duplicate_treatment: None,
            clauses: Vec::new(),
        }),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    })
}
