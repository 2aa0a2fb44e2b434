//! Exporters of JSON and XML.

use serde_json::json;

use crate::{
    conventions::{self, Outline},
    export::{Export, Record},
    random::Random,
    table::{Kind, Notation, Table},
    value::{Meaning, Value},
};

pub struct Exporter {
    table: Table,
    syntax: Syntax,
    shape: Shape,
    spacing: Spacing,
    extension: &'static str,
    /// The name of the JSON list, or of the XML element that is a record.
    record_name: &'static str,
    /// The records are one level further down.
    is_deep: bool,
    omits_nulls: bool,
    has_bom: bool,
    before: Vec<Extra>,
    after: Vec<Extra>,
}

#[derive(Clone, Copy, PartialEq)]
enum Syntax {
    Json,
    XmlElements,
    XmlAttributes,
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    /// JSON values follow one another.
    Lines,
    /// The document is nothing but its records.
    List,
    Envelope,
    /// The records are the lines of an order.
    Entity,
}

#[derive(Clone, Copy, PartialEq)]
enum Spacing {
    Compact,
    RecordPerLine,
    Indented,
}

/// Something that stands beside the records.
#[derive(Clone, Copy, PartialEq)]
enum Extra {
    Count,
    Status,
    Generated,
    /// Its name is one that the records may have too.
    Id,
    Buyer,
    Meta,
    EmptyList,
    Words,
    Objects,
}

impl Exporter {
    pub fn new(random: &mut Random) -> Self {
        let mut table = Table::new(random, Notation::PLAIN, true);
        if random.percent(15) {
            table.insert(random, table.columns.len(), Kind::List, 20);
        }
        let syntax = random.weighted(&[(11, Syntax::Json), (7, Syntax::XmlElements), (2, Syntax::XmlAttributes)]);
        let shapes = [(5, Shape::Lines), (5, Shape::List), (8, Shape::Envelope), (2, Shape::Entity)];
        let shape = random.weighted(&shapes[usize::from(syntax != Syntax::Json)..]);
        let mut before = Vec::new();
        let mut after = Vec::new();
        if shape == Shape::Entity {
            before = vec![Extra::Id, Extra::Buyer];
        } else if shape == Shape::Envelope {
            let extras = [
                (50, Extra::Count),
                (35, Extra::Status),
                (35, Extra::Generated),
                (15, Extra::Id),
                (20, Extra::Meta),
                (10, Extra::EmptyList),
                (10, Extra::Words),
                (10, Extra::Objects),
            ];
            for (share, extra) in extras {
                if random.percent(share) {
                    let side = if random.percent(70) { &mut before } else { &mut after };
                    side.push(extra);
                }
            }
        }
        Self {
            table,
            syntax,
            shape,
            spacing: match shape {
                Shape::Lines => random.weighted(&[(9, Spacing::RecordPerLine), (1, Spacing::Indented)]),
                _ => random.pick(&[Spacing::Compact, Spacing::RecordPerLine, Spacing::Indented]),
            },
            extension: match (syntax, shape) {
                (Syntax::Json, Shape::Lines) => random.pick(&["jsonl", "ndjson", "json"]),
                (Syntax::Json, _) => "json",
                _ => "xml",
            },
            record_name: match (syntax, shape) {
                (Syntax::Json, Shape::Entity) => "lines",
                (Syntax::Json, _) => random.pick(&["data", "items", "results", "records", "value", "shipments"]),
                (_, Shape::Entity) => "line",
                _ => random.pick(&["row", "record", "item", "entry", "shipment"]),
            },
            is_deep: shape == Shape::Envelope && random.percent(30),
            omits_nulls: random.percent(50),
            has_bom: random.percent(5),
            before,
            after,
        }
    }

    pub fn write(&self, random: &mut Random, rows: usize, day: usize) -> Export {
        let mut export = Export {
            name: format!("day-{}.{}", day + 1, self.extension),
            is_document: true,
            headings: self.table.columns.iter().map(|column| column.name.clone()).collect(),
            ..Export::default()
        };
        let all: Vec<_> = (0..self.table.columns.len()).collect();
        let records = self.table.records(random, rows, &all, &mut export);
        if self.has_bom {
            export.push("\u{feff}");
            export.mark("BOM");
        }
        let is_xml = self.syntax != Syntax::Json;
        if is_xml {
            self.write_xml(records, day, &mut export);
        } else {
            self.write_json(records, day, &mut export);
        }
        let has_lists = self.table.columns.iter().any(|column| column.kind == Kind::List);
        export.may_be_one_record = conventions::may_be_one_record(&Outline {
            is_xml,
            records: rows,
            is_entity: self.shape == Shape::Entity,
            has_values_around: !export.around.is_empty(),
            has_inner_lists: has_lists && (is_xml || self.shape == Shape::Lines && self.extension == "json"),
        });
        export.mark(if is_xml { "XML" } else { "JSON" });
        export.mark(match self.shape {
            Shape::Lines => "JSON Lines",
            Shape::List => "bare list",
            Shape::Envelope => "envelope",
            Shape::Entity => "order with lines",
        });
        export.mark_if(self.syntax == Syntax::XmlAttributes, "attributes");
        export.mark_if(self.spacing == Spacing::Compact, "one line");
        export.mark_if(self.is_deep, "records further down");
        export.mark_if(has_lists, "lists in records");
        export
    }

    fn line_end(&self) -> &'static str {
        if self.spacing == Spacing::Compact { "" } else { "\n" }
    }

    /// What stands before each field of a record, and before its end.
    fn indents(&self) -> (&'static str, &'static str) {
        if self.spacing == Spacing::Indented { ("\n    ", "\n  ") } else { ("", "") }
    }

    fn fields<'a>(&'a self, record: &'a Record) -> impl Iterator<Item = (&'a str, &'a Value)> {
        let fields = self.table.columns.iter().map(|column| column.name.as_str()).zip(&record.values);
        fields.filter(|(_, value)| !self.omits_nulls || value.meaning != Meaning::Null)
    }

    fn write_json(&self, records: Vec<Record>, day: usize, export: &mut Export) {
        let rows = records.len();
        let line_end = self.line_end();
        let is_object = matches!(self.shape, Shape::Envelope | Shape::Entity);
        if is_object {
            export.push(&format!("{{{line_end}"));
            for extra in &self.before {
                let [member, _] = extra.spell(rows, day, export);
                export.push(&format!("{member},{line_end}"));
            }
            export.push(if self.is_deep { "\"response\": {" } else { "" });
            export.push(&format!("\"{}\": ", self.record_name));
        }
        if self.shape != Shape::Lines {
            export.push(&format!("[{line_end}"));
        }
        let (indent, last_indent) = self.indents();
        for (index, mut record) in records.into_iter().enumerate() {
            let member = |(name, value)| format!("{indent}\"{name}\":{}", json_value(value));
            let members = self.fields(&record).map(member).collect::<Vec<_>>().join(",");
            let comma = if self.shape == Shape::Lines || index + 1 == rows { "" } else { "," };
            record.line = export.line();
            export.push(&format!("{{{members}{last_indent}}}{comma}{line_end}"));
            export.records.push(record);
        }
        if self.shape != Shape::Lines {
            export.push(if self.is_deep { "]}" } else { "]" });
        }
        if is_object {
            for extra in &self.after {
                let [member, _] = extra.spell(rows, day, export);
                export.push(&format!(",{line_end}{member}"));
            }
            export.push(&format!("{line_end}}}\n"));
        }
    }

    fn write_xml(&self, records: Vec<Record>, day: usize, export: &mut Export) {
        let rows = records.len();
        let line_end = self.line_end();
        let root = if self.shape == Shape::Entity { "order" } else { "export" };
        export.push(&format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>{line_end}<{root}"));
        if self.syntax == Syntax::XmlAttributes && self.shape == Shape::Envelope {
            export.push(&format!(" batch=\"B-{day}\""));
            export.around.push(("batch", Value::text(format!("B-{day}"))));
        }
        export.push(&format!(">{line_end}"));
        let write_extras = |extras: &[Extra], export: &mut Export| {
            for extra in extras {
                let [_, element] = extra.spell(rows, day, export);
                export.push(&(element + line_end));
            }
        };
        write_extras(&self.before, export);
        export.push(if self.is_deep { "<body>" } else { "" });
        for mut record in records {
            record.line = export.line();
            export.push(&(self.xml_record(&record) + line_end));
            record.values.iter_mut().for_each(conventions::allow_trimming);
            export.records.push(record);
        }
        export.push(if self.is_deep { "</body>" } else { "" });
        write_extras(&self.after, export);
        export.push(&format!("</{root}>\n"));
    }

    fn xml_record(&self, record: &Record) -> String {
        let (indent, last_indent) = self.indents();
        let mut attributes = String::new();
        let mut children = String::new();
        let is_list = |name| self.table.columns.iter().any(|it| it.name == name && it.kind == Kind::List);
        for (name, value) in self.fields(record) {
            match &value.meaning {
                Meaning::List(items) => {
                    children.extend(items.iter().map(|item| format!("{indent}<{name}><ref>{item}</ref></{name}>")));
                }
                // An attribute of a list's name would be another field.
                Meaning::Null if self.syntax == Syntax::XmlAttributes && is_list(name) => {}
                _ if self.syntax == Syntax::XmlAttributes => {
                    let text = escaped(&value.text).replace('"', "&quot;").replace('\n', "&#10;").replace('\t', "&#9;");
                    attributes += &format!(" {name}=\"{text}\"");
                }
                Meaning::Null => children += &format!("{indent}<{name}/>"),
                _ => children += &format!("{indent}<{name}>{}</{name}>", escaped(&value.text)),
            }
        }
        let name = self.record_name;
        if children.is_empty() {
            format!("<{name}{attributes}/>")
        } else {
            format!("<{name}{attributes}>{children}{last_indent}</{name}>")
        }
    }
}

impl Extra {
    /// Gives it as a member of a JSON object and as XML, and notes its values as being around the records.
    fn spell(self, rows: usize, day: usize, export: &mut Export) -> [String; 2] {
        let mut scalar = |name: &'static str, value: Value| {
            let spelled = [format!("\"{name}\": {}", json_value(&value)), format!("<{name}>{}</{name}>", value.text)];
            export.around.push((name, value));
            spelled
        };
        match self {
            Self::Count => scalar("count", Value::integer(rows)),
            Self::Status => scalar("status", Value::text("ok")),
            Self::Id => scalar("id", Value::integer(9_000_000 + day)),
            Self::Buyer => scalar("buyer", Value::text("Harbour Stores")),
            Self::Generated => {
                let time = format!("2026-03-{}T06:00:00Z", 14 + day);
                scalar("generated", Value::new(&time, Meaning::Standard(time.clone())))
            }
            Self::Meta => {
                let page = scalar("page", Value::integer(day + 1));
                let sender = scalar("sender", Value::text("depot 7"));
                export.mark("object beside the records");
                [format!("\"meta\": {{{}, {}}}", page[0], sender[0]), format!("<meta>{}{}</meta>", page[1], sender[1])]
            }
            Self::EmptyList => {
                export.mark("empty list beside the records");
                ["\"errors\": []".to_owned(), "<errors/>".to_owned()]
            }
            Self::Words => {
                export.around.push(("label", Value::list(vec!["daily".into(), "final".into()])));
                export.mark("list of words beside the records");
                [r#""labels": ["daily", "final"]"#.to_owned(), "<label>daily</label><label>final</label>".to_owned()]
            }
            Self::Objects => {
                let links = [("self", format!("/days/{day}")), ("next", format!("/days/{}", day + 1))];
                let scalars = links.iter().flat_map(|(rel, href)| [(*rel).to_owned(), href.clone()]);
                export.around.push(("link", Value::list(scalars.collect())));
                export.mark("list of objects beside the records");
                let objects: Vec<_> = links.iter().map(|(rel, href)| json!({"rel": rel, "href": href})).collect();
                let elements = links.map(|(rel, href)| format!("<link><rel>{rel}</rel><href>{href}</href></link>"));
                [format!("\"links\": {}", json!(objects)), elements.concat()]
            }
        }
    }
}

fn json_value(value: &Value) -> String {
    match &value.meaning {
        Meaning::Null => "null".to_owned(),
        Meaning::Number { .. } => value.text.clone(),
        Meaning::Standard(flag) if flag == "true" || flag == "false" => flag.clone(),
        Meaning::List(items) => json!(items.iter().map(|item| json!({"ref": item})).collect::<Vec<_>>()).to_string(),
        _ => json!(value.text).to_string(),
    }
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('\r', "&#13;")
}
