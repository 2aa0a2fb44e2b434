//! Lists the functions and operators. A name is listed only if it gives Spark's answer; any other is refused.

pub mod arithmetic;
pub mod calendar;
pub mod comparison;
mod encoding;
mod json;
pub mod logic;
pub mod matching;
mod math;
pub mod strings;
pub mod text_columns;
mod timestamps;

use std::ops::RangeInclusive;

use crate::{call::Build, syntax::Node};

const MANY: usize = usize::MAX;

struct Function {
    /// The names have spaces between them.
    names: &'static str,
    arguments: RangeInclusive<usize>,
    build: Build,
}

const fn function(names: &'static str, arguments: RangeInclusive<usize>, build: Build) -> Function {
    Function { names, arguments, build }
}

const TABLES: [&[Function]; 11] = [
    arithmetic::FUNCTIONS,
    calendar::FUNCTIONS,
    comparison::FUNCTIONS,
    encoding::FUNCTIONS,
    json::FUNCTIONS,
    logic::FUNCTIONS,
    matching::FUNCTIONS,
    math::FUNCTIONS,
    strings::FUNCTIONS,
    text_columns::FUNCTIONS,
    timestamps::FUNCTIONS,
];

const READS_THE_CLOCK: &str = "reads the clock, so a retry would give other rows; use _file_modified";

/// People are likely to try these names, so each comes with the reason that it is refused.
const REFUSED: [(&str, &str); 5] = [
    (
        "rand randn random randstr uniform uuid",
        "is random, so a retry would give other rows; for a key, use md5 or sha2",
    ),
    ("now today curdate getdate current_date current_time current_timestamp localtime localtimestamp", READS_THE_CLOCK),
    (
        "count sum avg mean min max median stddev variance first last any_value array_agg collect_list collect_set \
         string_agg listagg row_number rank dense_rank lag lead monotonically_increasing_id",
        "looks at other rows, but an expression sees only its own",
    ),
    (
        "array map struct named_struct split explode element_at size from_json regexp_match regexp_extract_all",
        "works with lists or records, which expressions lack; see split_part, regexp_extract and get_json_object",
    ),
    ("input_file_name", "is not supported; use _file"),
];

/// A function under one of its names.
pub struct Named {
    pub name: &'static str,
    function: &'static Function,
}

pub fn all() -> impl Iterator<Item = Named> {
    TABLES
        .into_iter()
        .flatten()
        .flat_map(|function| function.names.split(' ').map(move |name| Named { name, function }))
}

pub fn find(name: &str) -> Result<Named, String> {
    if let Some(found) = all().find(|known| known.name == name) {
        return Ok(found);
    }
    if let Some((_, why)) = REFUSED.iter().find(|(names, _)| names.split(' ').any(|refused| refused == name)) {
        return Err(format!("{name} {why}"));
    }
    let likeness =
        |other: &str| strsim::jaro_winkler(name, other) + strsim::normalized_damerau_levenshtein(name, other);
    let nearest = all().map(|known| known.name).max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    match nearest {
        Some(nearest) => Err(format!("unknown function `{name}`; the nearest known function is `{nearest}`")),
        None => Err(format!("unknown function `{name}`")),
    }
}

impl Named {
    pub fn call(&self, arguments: Vec<Node>) -> Result<Node, String> {
        let name = self.name;
        let allowed = &self.function.arguments;
        if allowed.contains(&arguments.len()) {
            return Ok(Node::Call { name, build: self.function.build, arguments });
        }
        let wanted = match (*allowed.start(), *allowed.end()) {
            (1, 1) => "1 argument".to_owned(),
            (least, MANY) => format!("{least} or more arguments"),
            (least, most) if least == most => format!("{least} arguments"),
            (least, most) => format!("{least} to {most} arguments"),
        };
        Err(format!("{name} takes {wanted}, not {}", arguments.len()))
    }
}
