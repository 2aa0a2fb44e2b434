//! Converts the SQL parser's tree to ours. Anything that is not listed here is refused.

use arrow_ord::cmp;
use landfall_core::excerpt;
use sqlparser::ast::{
    BinaryOperator, CastKind, CeilFloorKind, DateTimeField, Expr, Function, FunctionArg, FunctionArgExpr,
    FunctionArguments, Ident, TrimWhereField, UnaryOperator, Value,
};

use super::{DEPTH_MAX, Node, TOO_DEEP, Tree, keys, literal};
use crate::{
    call::Build,
    functions::{
        self, arithmetic, calendar,
        comparison::{self, compare},
        logic, matching, strings, text_columns,
    },
};

type Converted = Result<Node, String>;

pub fn tree(expr: &Expr) -> Result<Tree, String> {
    let mut converter = Converter { columns: Vec::new(), depth: 0 };
    Ok(Tree { root: converter.node(expr)?, columns: converter.columns })
}

struct Converter {
    columns: Vec<String>,
    depth: usize,
}

impl Converter {
    fn node(&mut self, expr: &Expr) -> Converted {
        if self.depth == DEPTH_MAX {
            return Err(TOO_DEEP.into());
        }
        self.depth += 1;
        let node = self.convert(expr);
        self.depth -= 1;
        node
    }

    fn nodes<'a>(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) -> Result<Vec<Node>, String> {
        exprs.into_iter().map(|expr| self.node(expr)).collect()
    }

    fn operator(&mut self, name: &'static str, build: Build, operands: &[&Expr]) -> Converted {
        Ok(Node::Call { name, build, arguments: self.nodes(operands.iter().copied())? })
    }

    fn named<'a>(&mut self, name: &str, arguments: impl IntoIterator<Item = &'a Expr>) -> Converted {
        functions::find(name)?.call(self.nodes(arguments)?)
    }

    fn convert(&mut self, expr: &Expr) -> Converted {
        match expr {
            Expr::Identifier(name) => Ok(self.column(name)),
            Expr::Nested(inner) => self.node(inner),
            Expr::Value(value) => literal::value(&value.value),
            Expr::TypedString(typed) => {
                let operand = literal::value(&typed.value.value)?;
                let to = literal::column_type(&typed.data_type)?;
                Ok(Node::Cast { operand: Box::new(operand), to, lenient: false })
            }
            Expr::Cast { kind, expr, data_type, format: None } => Ok(Node::Cast {
                operand: Box::new(self.node(expr)?),
                to: literal::column_type(data_type)?,
                lenient: matches!(kind, CastKind::TryCast | CastKind::SafeCast),
            }),
            Expr::UnaryOp { op: UnaryOperator::Not | UnaryOperator::BangNot, expr } => Ok(not(true, self.node(expr)?)),
            Expr::UnaryOp { op: UnaryOperator::Plus, expr } => self.operator("`+`", arithmetic::positive, &[expr]),
            Expr::UnaryOp { op: UnaryOperator::Minus, expr } => match expr.as_ref() {
                Expr::Value(value) if let Value::Number(digits, _) = &value.value => {
                    literal::number(&format!("-{digits}"))
                }
                _ => self.operator("`-`", arithmetic::negative, &[expr]),
            },
            Expr::BinaryOp { left, op, right } => self.binary(left, op, right),
            Expr::IsNull(inner) | Expr::IsUnknown(inner) => self.named("isnull", [inner.as_ref()]),
            Expr::IsNotNull(inner) | Expr::IsNotUnknown(inner) => self.named("isnotnull", [inner.as_ref()]),
            Expr::IsTrue(inner) => self.is(inner, true),
            Expr::IsFalse(inner) => self.is(inner, false),
            Expr::IsNotTrue(inner) => Ok(not(true, self.is(inner, true)?)),
            Expr::IsNotFalse(inner) => Ok(not(true, self.is(inner, false)?)),
            Expr::IsDistinctFrom(left, right) => Ok(not(true, self.binary(left, &BinaryOperator::Spaceship, right)?)),
            Expr::IsNotDistinctFrom(left, right) => self.binary(left, &BinaryOperator::Spaceship, right),
            Expr::Between { expr, negated, low, high } => {
                Ok(not(*negated, self.operator("BETWEEN", comparison::between, &[expr, low, high])?))
            }
            Expr::InList { expr, list, negated } => {
                let operands: Vec<&Expr> = [expr.as_ref()].into_iter().chain(list).collect();
                Ok(not(*negated, self.operator("IN", comparison::among, &operands)?))
            }
            Expr::Like { negated, any: false, expr: text, pattern, escape_char }
            | Expr::ILike { negated, any: false, expr: text, pattern, escape_char } => {
                let name = if matches!(expr, Expr::Like { .. }) { "like" } else { "ilike" };
                Ok(not(*negated, self.named(name, [text, pattern].into_iter().chain(escape_char).map(AsRef::as_ref))?))
            }
            Expr::RLike { negated, expr, pattern, .. } => {
                Ok(not(*negated, self.named("rlike", [expr.as_ref(), pattern])?))
            }
            Expr::Case { operand, conditions, else_result, .. } => {
                let branches = conditions.iter().flat_map(|branch| [&branch.condition, &branch.result]);
                let mut arguments = self.nodes(operand.as_deref().into_iter().chain(branches))?;
                arguments.push(else_result.as_ref().map_or_else(|| Ok(literal::null()), |last| self.node(last))?);
                let build = if operand.is_some() { logic::case_of } else { logic::case };
                Ok(Node::Call { name: "CASE", build, arguments })
            }
            Expr::Function(function) => self.function(function),
            Expr::Extract { field, expr, .. } => {
                functions::find("date_part")?.call(vec![literal::text(field.to_string()), self.node(expr)?])
            }
            Expr::Ceil { expr: number, field } | Expr::Floor { expr: number, field } => {
                let mut arguments = vec![self.node(number)?];
                match field {
                    CeilFloorKind::Scale(places) => arguments.push(literal::value(&places.value)?),
                    CeilFloorKind::DateTimeField(DateTimeField::NoDateTime) => {}
                    CeilFloorKind::DateTimeField(_) => return Err(unsupported(expr, "; use date_trunc")),
                }
                functions::find(if matches!(expr, Expr::Ceil { .. }) { "ceil" } else { "floor" })?.call(arguments)
            }
            Expr::Position { expr, r#in } => self.named("position", [expr.as_ref(), r#in]),
            Expr::Substring { expr, substring_from: from, substring_for: length, .. }
                if from.is_some() || length.is_none() =>
            {
                self.named("substring", [expr].into_iter().chain(from).chain(length).map(AsRef::as_ref))
            }
            Expr::Trim { expr, trim_where, trim_what, trim_characters: None } => {
                let build = match trim_where {
                    Some(TrimWhereField::Leading) => text_columns::trim_start,
                    Some(TrimWhereField::Trailing) => text_columns::trim_end,
                    _ => text_columns::trim,
                };
                let operands: Vec<&Expr> = [expr].into_iter().chain(trim_what).map(AsRef::as_ref).collect();
                self.operator("trim", build, &operands)
            }
            Expr::Interval(_) => Err(unsupported(expr, " here; an interval can only be added to or taken from a date")),
            Expr::CompoundIdentifier(_) => {
                Err(unsupported(expr, "; a name with a dot goes in backticks, and get_json_object reads inside JSON"))
            }
            Expr::CompoundFieldAccess { .. } | Expr::JsonAccess { .. } | Expr::Array(_) | Expr::Tuple(_) => {
                Err(unsupported(expr, "; there are no lists or records, but see split_part and get_json_object"))
            }
            _ => Err(unsupported(expr, "")),
        }
    }

    fn column(&mut self, name: &Ident) -> Node {
        let name = match name.quote_style {
            Some(quote) => name.value.replace(&format!("{quote}{quote}"), &quote.to_string()),
            None => name.value.clone(),
        };
        Node::Column(self.columns.iter().position(|known| *known == name).unwrap_or_else(|| {
            self.columns.push(name);
            self.columns.len() - 1
        }))
    }

    fn is(&mut self, operand: &Expr, flag: bool) -> Converted {
        let arguments = vec![self.node(operand)?, literal::boolean(flag)];
        Ok(Node::Call { name: "IS", build: |call| compare(call, cmp::not_distinct), arguments })
    }

    fn binary(&mut self, left: &Expr, operator: &BinaryOperator, right: &Expr) -> Converted {
        use BinaryOperator as Written;
        if let (Written::Plus | Written::Minus, moment, Expr::Interval(interval))
        | (Written::Plus, Expr::Interval(interval), moment) = (operator, unwrapped(left), unwrapped(right))
        {
            let mut arguments = vec![self.node(moment)?];
            arguments.extend(literal::interval(interval, if *operator == Written::Minus { -1 } else { 1 })?);
            return Ok(Node::Call { name: "INTERVAL", build: calendar::add_interval, arguments });
        }
        let (name, build): (_, Build) = match operator {
            Written::And => ("AND", logic::and),
            Written::Or => ("OR", logic::or),
            Written::StringConcat => ("`||`", strings::concat),
            Written::Plus => ("`+`", arithmetic::add),
            Written::Minus => ("`-`", arithmetic::subtract),
            Written::Multiply => ("`*`", arithmetic::multiply),
            Written::Divide => ("`/`", arithmetic::divide),
            Written::Modulo => ("`%`", arithmetic::remainder),
            Written::MyIntegerDivide => ("DIV", arithmetic::whole_quotient),
            Written::Eq => ("`=`", |call| compare(call, cmp::eq)),
            Written::NotEq => ("`<>`", |call| compare(call, cmp::neq)),
            Written::Lt => ("`<`", |call| compare(call, cmp::lt)),
            Written::LtEq => ("`<=`", |call| compare(call, cmp::lt_eq)),
            Written::Gt => ("`>`", |call| compare(call, cmp::gt)),
            Written::GtEq => ("`>=`", |call| compare(call, cmp::gt_eq)),
            Written::Spaceship => ("`<=>`", |call| compare(call, cmp::not_distinct)),
            Written::PGRegexMatch => ("`~`", matching::rlike),
            Written::PGRegexNotMatch => return Ok(not(true, self.operator("`!~`", matching::rlike, &[left, right])?)),
            _ => return Err(format!("the operator {operator} is not supported")),
        };
        // A chain of these is one call, so that it can be of any length.
        let mut first = left;
        let mut operands = vec![right];
        while let Expr::BinaryOp { left, op: op @ (Written::And | Written::Or | Written::StringConcat), right } = first
            && op == operator
        {
            operands.push(right);
            first = left;
        }
        operands.push(first);
        operands.reverse();
        self.operator(name, build, &operands)
    }

    fn function(&mut self, function: &Function) -> Converted {
        let name = function.name.to_string();
        if function.over.is_some() {
            return Err(format!("{name} ... OVER looks at other rows, but an expression sees only its own"));
        }
        if function.args == FunctionArguments::None && name.eq_ignore_ascii_case("user") {
            return Ok(self.column(&Ident::new(name)));
        }
        let known = functions::find(&name.to_lowercase())?;
        let refusal = || format!("{name} takes only values, with commas between them");
        let FunctionArguments::List(list) = &function.args else { return Err(refusal()) };
        let has_clauses = function.filter.is_some() || function.null_treatment.is_some() || !list.clauses.is_empty();
        if has_clauses || list.duplicate_treatment.is_some() || !function.within_group.is_empty() {
            return Err(refusal());
        }
        let argument = |argument: &FunctionArg| match argument {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => self.node(expr),
            _ => Err(refusal()),
        };
        let arguments = list.args.iter().map(argument).collect::<Result<Vec<_>, _>>()?;
        keys::check(known.name, &arguments)?;
        known.call(arguments)
    }
}

fn unwrapped(mut expr: &Expr) -> &Expr {
    while let Expr::Nested(inner) = expr {
        expr = inner;
    }
    expr
}

fn not(negated: bool, node: Node) -> Node {
    if negated { Node::Call { name: "NOT", build: logic::not, arguments: vec![node] } } else { node }
}

fn unsupported(expr: &Expr, remedy: &str) -> String {
    format!("{} is not supported{remedy}", excerpt(expr.to_string().as_bytes()))
}
