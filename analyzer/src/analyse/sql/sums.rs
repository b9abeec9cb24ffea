//! Makes a query add integers in 128 bits. polars keeps to 64 and wraps without a word, which six
//! epoch times are enough for.

use std::ops::ControlFlow;

use sqlparser::ast::{
    BinaryOperator, CastKind, DataType, Expr, FunctionArg, FunctionArgExpr, FunctionArguments,
    Value, visit_expressions_mut,
};
use sqlparser::dialect::GenericDialect;
use sqlparser::parser::{Parser, ParserError, ParserOptions};

/// The same query, with each argument of `sum` widened.
pub fn widen(query: &str) -> Result<String, ParserError> {
    // This is how polars parses it.
    let options = ParserOptions::new().with_trailing_commas(true);
    let parser = Parser::new(&GenericDialect).with_options(options);
    let mut statements = parser.try_with_sql(query)?.parse_statements()?;
    let mut has_sum = false;
    let _ = visit_expressions_mut(&mut statements, |expr| {
        if let Expr::Function(call) = expr
            && call.name.to_string().eq_ignore_ascii_case("sum")
            && let FunctionArguments::List(list) = &mut call.args
            && let [FunctionArg::Unnamed(FunctionArgExpr::Expr(term))] = &mut list.args[..]
        {
            widen_term(term);
            has_sum = true;
        }
        ControlFlow::<()>::Continue(())
    });
    let widened = || Vec::from_iter(statements.iter().map(ToString::to_string)).join("; ");
    Ok(if has_sum { widened() } else { query.into() })
}

/// Arithmetic takes the wider of its operands' types, so `sum(a * b)` is widened from `a` on.
fn widen_term(term: &mut Expr) {
    use BinaryOperator::{Minus, Multiply, Plus};
    match term {
        Expr::Nested(inner) => widen_term(inner),
        Expr::BinaryOp { left, op: Plus | Minus | Multiply, right } => {
            widen_term(left);
            widen_term(right);
        }
        // A cast would cut the fractions off floats. Adding a wide 0 leaves them as they are.
        _ => {
            let zero = Expr::Cast {
                kind: CastKind::Cast,
                expr: Expr::value(Value::Number("0".into(), false)).into(),
                data_type: DataType::HugeInt,
                array: false,
                format: None,
            };
            let left = Expr::Nested(term.clone().into()).into();
            *term = Expr::Nested(Expr::BinaryOp { left, op: Plus, right: zero.into() }.into());
        }
    }
}
