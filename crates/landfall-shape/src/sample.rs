//! A sample file can stand in for the source's declared columns.

use std::sync::Arc;

use landfall_core::{Column, ColumnType, Error, ErrorClass, Origin, Result};

use crate::{
    Coverage, Profile, Shape,
    convention::Convention,
    declared::{Declared, DeclaredCurrency},
    matching::{Link, Targets},
    names::RESCUED,
};

impl Shape {
    /// Declares the columns, types and conventions of a sample file, wherever the config declares none. A column that
    /// the sample leaves blank or ambiguous is declared without a type.
    pub fn with_sample(self, sample: &Profile) -> Result<Self> {
        if sample.names.is_empty() {
            return Err(Error::setup("the sample file has no columns; set `sample` to a file with some records"));
        }
        let table = self.plan(None, &[sample])?;
        let refused = |error: Error| error.with_class(ErrorClass::Setup).context("the sample file would not load");
        self.bind(None, &table, sample, Coverage::Whole).map_err(refused)?;

        let targets = Targets::new(&self, &table.columns);
        let mut could_have_type = vec![false; table.columns.len()];
        for (link, observed) in targets.link(&sample.names).into_iter().zip(sample.columns()) {
            if let Link::Column(column) = link {
                let evidence = observed.evidence;
                could_have_type[column] =
                    evidence.own_type.is_none() && evidence.question().is_some() && !evidence.fractions.clash();
            }
        }
        let columns = table.columns.iter().zip(&targets.declared).zip(could_have_type);
        let declared = columns.filter(|((column, _), _)| column.name != RESCUED).map(|((column, entry), could)| {
            let is_open = column.origin == Origin::Undecided || could && column.column_type == ColumnType::Text;
            let mut entry = entry.map_or_else(|| entry_for(column), |entry| Declared::clone(entry));
            entry.convention = Convention::remembered_by(column);
            entry.may_be_codes = column.may_be_codes;
            if entry.column_type.is_none() && !is_open {
                entry.column_type = Some(column.column_type);
                entry.origin = Origin::Sample;
            }
            Arc::new(entry)
        });
        let declared = declared.collect();
        Ok(Self { declared, has_sample: true, ..self })
    }
}

fn entry_for(column: &Column) -> Declared {
    Declared {
        key: column.name.clone(),
        name: column.name.clone(),
        column_type: None,
        origin: Origin::Sample,
        convention: None,
        may_be_codes: false,
        from: vec![column.name_in_file.clone()],
        currency: DeclaredCurrency::Unset,
        negative: None,
        format: None,
        implied_decimals: 0,
        required: false,
        pattern: None,
    }
}
