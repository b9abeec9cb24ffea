//! Parses a query as PostgreSQL's and DuckDB's users type it, and respells it for polars.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::ops::ControlFlow;

use sqlparser::ast::{
    Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, Query, Select,
    SelectItem, SetExpr, Statement, VisitMut, VisitorMut,
};
use sqlparser::dialect::GenericDialect;
use sqlparser::parser::{Parser, ParserError, ParserOptions};
use sqlparser::tokenizer::{Token, Tokenizer};

/// Why polars must not run a query.
pub type Refusal = &'static str;

/// Other names for functions that polars has.
const SYNONYMS: [(&str, &str); 4] = [
    ("mean", "avg"),
    ("quantile", "quantile_disc"),
    ("percentile_cont", "quantile_cont"),
    ("percentile_disc", "quantile_disc"),
];

pub struct Typed {
    /// With every name that is not quoted in lower case.
    pub statements: Vec<Statement>,
    /// The names that follow AS, as they were typed.
    pub aliases: Vec<String>,
    pub quoted: BTreeSet<String>,
    /// Every keyword and name, in lower case unless it is quoted.
    pub words: BTreeSet<String>,
}

impl Typed {
    pub fn parse(query: &str) -> Result<Self, ParserError> {
        let mut tokens = Tokenizer::new(&GenericDialect, query).tokenize_with_location()?;
        // The tokenizer takes `1_000` for a number and a name.
        tokens.dedup_by(|next, first| match (&mut first.token, &next.token) {
            (Token::Number(number, _), Token::Word(word)) if word.value.starts_with('_') => {
                number.push_str(&word.value.replace('_', ""));
                true
            }
            _ => false,
        });
        let quoted = BTreeSet::from_iter(tokens.iter().filter_map(|it| match &it.token {
            Token::Word(word) => word.quote_style.map(|_| word.value.clone()),
            _ => None,
        }));
        let as_typed = tokens.clone();
        let mut words = BTreeSet::new();
        for token in &mut tokens {
            match &mut token.token {
                Token::Word(word) => {
                    if !quoted.contains(&word.value) {
                        word.value.make_ascii_lowercase();
                    }
                    words.insert(word.value.clone());
                }
                // polars takes a number without a point for an integer.
                Token::Number(number, _) if !number.contains('.') => {
                    *number = number.to_lowercase().replace('e', ".0e");
                }
                _ => {}
            }
        }
        // These are the options with which polars parses the query.
        let options = ParserOptions::new().with_trailing_commas(true);
        let parse = |tokens| {
            let parser = Parser::new(&GenericDialect).with_options(options.clone());
            parser.with_tokens_with_locations(tokens).parse_statements()
        };
        let statements = parse(tokens)?;
        let mut aliases = Vec::new();
        each_query(&mut parse(as_typed)?, |query| {
            for item in select_lists(&mut query.body).into_iter().flatten() {
                if let SelectItem::ExprWithAlias { alias, .. } = item {
                    aliases.push(alias.value.clone());
                }
            }
        });
        Ok(Self { statements, aliases, quoted, words })
    }

    /// A column of the result, in the letter case that the query gave it.
    pub fn heading(&self, column: &str) -> String {
        let exact = self.aliases.iter().find(|alias| *alias == column);
        let folded = || self.aliases.iter().find(|alias| alias.to_ascii_lowercase() == column);
        exact.or_else(folded).map_or(column, String::as_str).into()
    }
}

pub fn to_text(statements: &[Statement]) -> String {
    Vec::from_iter(statements.iter().map(ToString::to_string)).join("; ")
}

/// Calls each unnamed expression by its text. polars calls it after its first column, and so
/// refuses `min(bytes), max(bytes)`.
pub fn name_expressions(statements: &mut Vec<Statement>) {
    each_query(statements, |query| {
        for list in select_lists(&mut query.body) {
            let mut plain = BTreeSet::new();
            for item in list {
                let SelectItem::UnnamedExpr(expr) = item else { continue };
                let column = match expr {
                    Expr::Identifier(name) => Some(&*name),
                    Expr::CompoundIdentifier(names) => names.last(),
                    _ => None,
                };
                if !column.is_some_and(|name| plain.insert(name.value.clone())) {
                    let alias = Ident::with_quote('"', expr.to_string().replace('"', ""));
                    *item = SelectItem::ExprWithAlias { expr: expr.clone(), alias };
                }
            }
        }
    });
}

/// Also turns `percentile_cont(0.5) within group (order by x)` into `quantile_cont(x, 0.5)`.
pub fn respell_function(call: &mut Function) {
    let Some((_, name)) = SYNONYMS.iter().find(|(other, _)| call.name.to_string() == *other) else {
        return;
    };
    call.name = Ident::new(*name).into();
    if let (FunctionArguments::List(list), [key]) = (&mut call.args, &call.within_group[..])
        && key.options.asc != Some(false)
    {
        list.args.insert(0, FunctionArg::Unnamed(FunctionArgExpr::Expr(key.expr.clone())));
        call.within_group.clear();
    }
}

pub fn select_lists(body: &mut SetExpr) -> Vec<&mut Vec<SelectItem>> {
    selects(body).into_iter().map(|select| &mut select.projection).collect()
}

pub fn selects(body: &mut SetExpr) -> Vec<&mut Select> {
    match body {
        SetExpr::Select(select) => vec![select],
        SetExpr::SetOperation { left, right, .. } => {
            [left, right].into_iter().flat_map(|side| selects(side)).collect()
        }
        _ => Vec::new(),
    }
}

/// Visits each query before those within it.
pub fn each_query(statements: &mut Vec<Statement>, visit: impl FnMut(&mut Query)) {
    struct Queries<F>(F);

    impl<F: FnMut(&mut Query)> VisitorMut for Queries<F> {
        type Break = Infallible;

        fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Infallible> {
            self.0(query);
            ControlFlow::Continue(())
        }
    }

    let ControlFlow::Continue(()) = statements.visit(&mut Queries(visit));
}
