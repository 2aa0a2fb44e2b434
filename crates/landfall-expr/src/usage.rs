//! Analyses how an expression uses its columns, whatever their types.

use landfall_core::ColumnType;

use crate::syntax::{Node, Tree};

/// These functions take all their arguments as text.
const OF_TEXTS: &str =
    "|| concat concat_ws replace translate contains startswith starts_with endswith ends_with instr strpos";
/// These functions take their first argument as text.
const OF_A_TEXT: &str = "md5 sha2 base64 upper ucase lower lcase initcap length len char_length character_length octet_length \
    hmac_sha256 trim btrim ltrim rtrim substring substr left right split_part substring_index substr_index lpad rpad repeat reverse \
    like ilike ~ !~ rlike regexp regexp_like regexp_extract regexp_replace";
/// These functions convert their arguments to one type.
const UNIFYING: &str = "= <> <=> IN IS coalesce nvl ifnull nullif";
const OF_ANY_TYPE: &str = "isnull isnotnull";

/// Tells for each column whether some use needs text and no use needs another type.
pub fn text_columns(tree: &Tree) -> Vec<bool> {
    let mut verdicts = vec![None; tree.columns.len()];
    visit(&tree.root, Some(false), &mut verdicts);
    verdicts.into_iter().map(|verdict| verdict == Some(true)).collect()
}

fn visit(node: &Node, as_text: Option<bool>, verdicts: &mut [Option<bool>]) {
    match node {
        Node::Column(index) => verdicts[*index] = verdicts[*index].into_iter().chain(as_text).min(),
        Node::Literal(..) => {}
        Node::Cast { operand, to, .. } => visit(operand, Some(*to == ColumnType::Text), verdicts),
        Node::Call { name, arguments, .. } => {
            let is_in = |names: &str| names.split(' ').any(|known| known == name.trim_matches('`'));
            let are_all_text = is_in(OF_TEXTS) || is_in(UNIFYING) && arguments.iter().any(is_word);
            for (place, argument) in arguments.iter().enumerate() {
                let as_text = are_all_text || place == 0 && is_in(OF_A_TEXT);
                visit(argument, (!is_in(OF_ANY_TYPE)).then_some(as_text), verdicts);
            }
        }
    }
}

/// Lists the columns in the other arguments of each `coalesce` that has `column` in one argument.
pub fn stand_ins(node: &Node, column: usize) -> Vec<usize> {
    let mut found: Vec<usize> = operands(node).iter().flat_map(|operand| stand_ins(operand, column)).collect();
    if let Node::Call { name: "coalesce" | "nvl" | "ifnull", arguments, .. } = node {
        let (with, without): (Vec<_>, Vec<_>) = arguments.iter().map(columns_in).partition(|it| it.contains(&column));
        if !with.is_empty() {
            found.extend(without.into_iter().flatten());
        }
    }
    found
}

fn columns_in(node: &Node) -> Vec<usize> {
    if let Node::Column(index) = node { vec![*index] } else { operands(node).iter().flat_map(columns_in).collect() }
}

fn operands(node: &Node) -> &[Node] {
    match node {
        Node::Column(_) | Node::Literal(..) => &[],
        Node::Cast { operand, .. } => std::slice::from_ref(operand),
        Node::Call { arguments, .. } => arguments,
    }
}

/// Tells whether a node is a literal that can be nothing but text, unlike `'2026-01-05'` or `'true'`.
fn is_word(node: &Node) -> bool {
    let Node::Literal(term) = node else { return false };
    let Some(text) = term.as_text() else { return false };
    let is_boolean = ["true", "false"].iter().any(|word| text.eq_ignore_ascii_case(word));
    !is_boolean && !text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first))
}
