use landfall_core::{CellKind, Error, Limits, RejectCode, options::ByteSize};
use proptest::prelude::*;
use serde_json::{Map, Value, json};

use crate::testing::{Case, Outcome, format, seeded};

fn xml(text: impl AsRef<[u8]>, mut keys: Value) -> Case {
    keys["type"] = "xml".into();
    Case::new(text).with(keys)
}

fn at(path: &str, text: impl AsRef<[u8]>) -> Case {
    xml(text, json!({ "record_path": path }))
}

/// An object for each row, without its nulls.
fn objects(outcome: &Outcome) -> Value {
    let member = |(name, kind, text): &(String, CellKind, String)| {
        (name.clone(), if *kind == CellKind::Nested { serde_json::from_str(text).unwrap() } else { json!(text) })
    };
    outcome
        .rows
        .iter()
        .map(|row| row.cells.iter().filter(|cell| !cell.2.is_empty()).map(member).collect::<Map<_, _>>())
        .collect()
}

#[track_caller]
fn assert_fails(case: Case, cause: &str) {
    let message = case.failure();
    assert!(message.contains(cause), "{message}");
}

#[test]
fn attributes_and_children_are_columns_and_deeper_ones_are_json() {
    let text = "<n:all xmlns:n='u'><n:r xmlns='v' id='1&#10;2\n3'><a> x &amp; <![CDATA[<y> ]]>\r\n</a><b c='d'>e</b>\
                <f><g/><h>1</h><h>2<!-- c -->3</h></f><i xsi:nil='true'/><j>a\r\nb</j></n:r><n:r>bare</n:r><n:r/></n:all>";
    let outcome = Case::new(text).read();
    let first = json!({
        "id": "1\n2 3", "a": "x & <y> ", "b": {"@c": "d", "#text": "e"}, "f": {"g": null, "h": ["1", "23"]}, "j": "a\nb",
    });
    assert_eq!(objects(&outcome), json!([first, {"#text": "bare"}]));
    assert_eq!((outcome.skipped, outcome.notices.len()), (1, 0));
}

#[test]
fn members_with_one_local_name_are_all_kept() {
    let outcome = at("/r", "<r a:id='1' b:id='2' n='3'><n>4</n><t>5</t><x:t>6</x:t><o n='7'><n>8</n></o></r>").read();
    let row =
        json!({"a:id": "1", "b:id": "2", "n": "3", "n element": "4", "t": "5", "x:t": "6", "o": {"@n": "7", "n": "8"}});
    assert_eq!(objects(&outcome), json!([row]));
    assert!(outcome.has_notice("The attribute b:id has the column") && outcome.has_notice("\"n element\""));
}

#[test]
fn mixed_content_keeps_each_piece_of_text() {
    let outcome = at("/r", "<r><p>H<sub>2</sub>O</p><q xml:space='preserve'> a </q></r>").read();
    let row = json!({"p": {"#text": ["H", "O"], "sub": "2"}, "q": {"@space": "preserve", "#text": " a "}});
    assert_eq!(objects(&outcome), json!([row]));
    assert!(outcome.has_notice("both text and child"));
}

#[test]
fn paths_match_by_local_name_at_any_depth() {
    let text = "<a><x:b><c n='1'/></x:b><d><c n='2'><c n='3'/></c></d><c n='4'/></a>";
    for (path, expected) in [("/a/b/c", "1"), ("/a/*/c", "12"), ("//c", "124"), ("y:d/c", "2"), ("/a//c/c", "3")] {
        let found: String = at(path, text).read().rows.iter().map(|row| row.cells[0].2.as_str()).collect();
        assert_eq!(found, expected, "{path}");
    }
    for path in ["", "/", "/a/", "///a", "/a[1]", "/a/@b", "/a/../b", "/a/text()", "$.a"] {
        assert!(format(json!({"type": "xml", "record_path": path}), Limits::default()).is_err(), "{path}");
    }
}

#[test]
fn without_a_path_the_outermost_repeating_element_is_the_record() {
    for (text, path, has_around) in [
        ("<a><b><i/><i/></b><b><i/></b></a>", "/a/b", false),
        ("<a><h><d>1</d></h><s><l/><l/><l/><r n='1'/><r n='2'/></s></a>", "/a/s/r", true),
        ("<a v='1'><b><i>1</i></b></a>", "/a/b", true),
        ("<a><i>1</i><j>2</j></a>", "/a", false),
        ("<a><i>1</i></a>", "/a", false),
        ("<?xml version='1.0'?>\n<a>\n<i/><i/>\n</a>\n<?xml version='1.0'?>\n<a>\n</a>\n\x1A", "/a", false),
    ] {
        let outcome = Case::new(text).read();
        assert_eq!(outcome.options["record_path"], path, "{text}");
        assert_eq!(outcome.has_notice("the values around them are columns"), has_around, "{text}");
    }
}

#[test]
fn a_document_larger_than_the_spool_in_memory_is_read_whole() {
    let record = format!("<r><t>{}</t></r>\r\n", "x".repeat(70_000));
    let text = format!("<a><s>{}</s><end>9</end></a>", record.repeat(31));
    let outcome = xml(text, json!({"common_paths": "/a/end"})).read();
    assert_eq!(outcome.rows.iter().map(|row| row.number).collect::<Vec<_>>(), (1..=31).collect::<Vec<_>>());
    assert!(outcome.rows.iter().all(|row| row.cells[0].2.len() == 70_000 && row.cells[1].2 == "9"));
}

#[test]
fn each_record_gets_the_common_values_of_its_own_ancestors() {
    let text = "<a id='f'><s><id>1</id><r id='x'/><r n='y'/></s><s><id>2</id></s><s><r n='z'/></s>\
                <s><r n='w'/><id>4</id><id>5</id></s><end><n k='v'>7</n></end></a>";
    let keys = json!({"record_path": "//r", "common_paths": ["/a/@id", "/a/s/id", "//end"]});
    let outcome = xml(text, keys).read();
    let end = json!({"n": {"@k": "v", "#text": "7"}});
    let expected = json!([
        {"id": "x", "a/id": "f", "s/id": "1", "end": end},
        {"n": "y", "a/id": "f", "s/id": "1", "end": end},
        {"n": "z", "a/id": "f", "end": end},
        {"n": "w", "a/id": "f", "s/id": ["4", "5"], "end": end},
    ]);
    assert_eq!(objects(&outcome), expected);
    assert!(outcome.has_notice("/a/s/id of format.common_paths matches nothing"));
    let outcome = xml(text, json!({"record_path": "//r", "common_paths": "/a/@id"})).read();
    assert_eq!(objects(&outcome)[1], json!({"n": "y", "a/id": "f"}));
    assert_fails(xml(text, json!({"record_path": "//r", "common_paths": "/a/s"})), "holds records");
}

#[test]
fn a_bad_record_costs_only_itself() {
    let text = b"<a>\n<r><n>1</m></r>\r<r><n>2</n></r>\r\n<r>a & b</r>\n<r>a < b</r>\n<r>\xFF</r>\n<r n=\"1><b/></r>\n\
                 <r>&nbsp;</r>\n<r n='1' n='2'/>\n<r><![CDATA[</r>]]><!--</r>--></r>\n</a>";
    for case in [Case::new(text), at("/a/r", text)] {
        let outcome = case.read();
        assert_eq!(outcome.table(), ["3: 2", "10: </r>"]);
        let code = |line| if line == 6 { RejectCode::InvalidEncoding } else { RejectCode::InvalidXml };
        assert_eq!(outcome.faults(), [2, 4, 5, 6, 7, 8, 9].map(|line| (line, code(line))));
    }
}

#[test]
fn a_fault_that_could_hide_records_fails_the_file() {
    for (text, cause) in [
        ("<a><r n='1'/>\n<n>2</n></r></a>", "line 2: not well-formed XML: \"</r>\" does not close <a> of line 1"),
        ("<a><r><n>1</n>\n<r n='2'/></a>", "line 1: <r> is never closed"),
        ("<a><r n='1'/></a>\nEND", "format.skip_tail"),
        ("id,name\n1,x\n", "this is not XML"),
        ("<!DOCTYPE a [<!ENTITY e SYSTEM 'more.xml'>]><a><r n='1'/>&e;</a>", "&e; could stand for records"),
    ] {
        assert_fails(at("/a/r", text), cause);
    }
    assert!(at("/a/r", "<a><r n='1'/>r n='2'/></a>").read().has_notice("between the records"));
}

#[test]
fn a_document_cut_at_any_byte_fails() {
    let text = "<?xml version='1.0'?><!DOCTYPE a [<!ENTITY e 'x'>]><a><!--c--><r n='1'/><r><![CDATA[x]]></r></a>";
    (1..text.len()).for_each(|end| assert_fails(xml(&text[..end], json!({})), "cut short"));
}

#[test]
fn an_error_of_the_input_keeps_its_class() {
    let text = format!("<a>{}", "<r n='1'/>".repeat(10_000));
    let lost = Error::transient("connection lost");
    assert_eq!(Case::new(text).ending_in(lost.clone()).try_read().unwrap_err(), lost);
}

#[test]
fn each_line_is_a_document_even_if_the_first_is_damaged() {
    for first in ["<r><n>1</n>", "<r n='1", "garbage"] {
        let text = format!(
            "{first}\n<r n='2'/>\n\n<?xml version='1.0'?><r n='3'/>\r\n<!-- c -->\n<r n='4'/><r/>\n<r n='5'/>\n<r n='6'/>\n\x1A"
        );
        let outcome = Case::new(text).read();
        assert_eq!(
            (outcome.table(), outcome.skipped),
            (["2: 2", "4: 3", "7: 5", "8: 6"].map(String::from).to_vec(), 1)
        );
        assert_eq!(outcome.faults(), [(1, RejectCode::InvalidXml), (6, RejectCode::InvalidXml)]);
    }
    for root in ["<r>", "<a><h/>"] {
        let text = format!("{root}\n{}</{}>", "<r n='1'/>\n".repeat(9), &root[1..2]);
        assert_eq!(Case::new(text).read().options["mode"], "document");
    }
}

#[test]
fn paths_apply_within_each_line() {
    let text = "<o><l n='1'/><l n='2'/><id>7</id></o>\n<o><id>8</id></o>\n<x/>\n<o><l n='3'/><l></o>\n";
    let outcome = xml(text, json!({"record_path": "/o/l", "common_paths": "/o/id"})).read();
    assert_eq!((outcome.table(), outcome.skipped), (vec!["1: 1|7".into(), "1: 2|7".into()], 1));
    assert_eq!(outcome.faults(), [(3, RejectCode::NoMatch), (4, RejectCode::InvalidXml)]);
}

#[test]
fn the_declared_encoding_is_used_unless_a_mark_or_the_key_says_otherwise() {
    let text = |label: &str| format!("<?xml version='1.0' encoding='{label}'?><r n='é'/>");
    let latin = |label| encoding_rs::WINDOWS_1252.encode(&text(label)).0.into_owned();
    let wide = |text: String| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    for case in [
        Case::new(latin("ISO-8859-1")),
        Case::new(text("utf-16")),
        Case::new(wide(text("utf-16"))),
        Case::new(wide(format!("\u{FEFF}{}", text("utf-8")))),
        Case::new(format!("\u{FEFF}{}", text("ISO-8859-1"))),
        xml(latin("utf-8"), json!({"encoding": "latin1"})),
        xml(text("ISO-8859-1"), json!({"encoding": "utf-8"})),
    ] {
        assert_eq!(case.read().table(), ["1: é"]);
    }
    assert_fails(Case::new(text("klingon")), "\"klingon\", which is not known");
}

#[test]
fn internal_entities_are_expanded() {
    let text = "<!DOCTYPE a [<!-- <!ENTITY t 'no'> it's --><!ENTITY % p 'x'><!ENTITY t \"A&#38;#38;B &u;\">\
                <!ENTITY u '>u'><!ENTITY u 'late'><!ENTITY m '<b>&u;</b>'>]><r n='&t;'><t>&t;</t>&m;</r>";
    assert_eq!(objects(&at("/r", text).read()), json!([{"n": "A&B >u", "t": "A&B >u", "b": ">u"}]));
}

#[test]
fn entities_that_expand_without_bound_are_refused() {
    let document = |seed: &str, levels: usize, width: usize, records: usize| {
        let level = |n: usize| format!("<!ENTITY e{} '{}'>", n + 1, format!("&e{n};").repeat(width));
        let declarations = (0..levels).map(level).collect::<String>();
        let record = format!("<r>&e{levels};</r>");
        format!("<!DOCTYPE a [<!ENTITY e0 '{seed}'>{declarations}]><a>{}</a>", record.repeat(records))
    };
    assert_fails(Case::new(document("ha", 30, 10, 1)), "limits.record_size");
    assert_fails(Case::new(document("", 30, 10, 1)), "limits.record_size");
    assert_fails(Case::new(document("x", 40, 1, 1)), "more than 32 deep");
    assert_fails(Case::new(document("&e1;", 1, 1, 1)), "holds itself");
    let many = document(&"x".repeat(10_000), 3, 10, 20);
    assert_fails(xml(&many, json!({"common_paths": "/a/z"})), "limits.expansion");
    assert!(xml(&many, json!({"mode": "rows"})).read().rejects[0].reason.contains("limits.record_size"));
}

#[test]
fn limits_bound_a_record() {
    let limits = Limits { record_size: ByteSize(40), columns: 2, nesting: 3, ..Limits::default() };
    let limited = |record: &str| at("/a/r", format!("<a>{}{record}</a>", "<r n='1'/>".repeat(9))).limited(limits);
    assert_fails(limited(&format!("<r>{}</r>", "x".repeat(34))), "limits.record_size");
    assert_fails(limited("<r a='' b='' c=''/>"), "limits.columns");
    assert_fails(limited("<b><b><b/></b></b>"), "limits.nesting");
    let outcome = limited("<r><b>1</b></r><r><b><b/></b></r>").read();
    assert!(outcome.rows.len() == 10 && outcome.rejects[0].reason.contains("limits.nesting"));
}

#[test]
fn html_and_tables_are_not_claimed() {
    for page in ["<!doctype html><p>a</p>", "<HTML><p>a</p></HTML>", "<?xml version='1.0'?>\n<html><p>a</p></html>"] {
        assert_fails(Case::new(page).named("a.xml"), "looks like");
        assert_fails(xml(page, json!({})), "an HTML page");
    }
    assert_eq!(at("/html/p", "<html><p>a</p></html>").read().table(), ["1: a"]);
    assert_eq!(Case::new("a,b\n1,<b>x</b>\n").named("a.xml").read().options["type"], "delimited");
}

/// The attributes and the content of an element, and the value that they stand for.
fn element() -> impl Strategy<Value = (String, Value)> {
    let leaf = "[a-c<&\"'\\]é]([a-c<>& \n]{0,4}[a-c])?".prop_map(|text| {
        let written =
            if text.len() % 2 == 0 { format!("<![CDATA[{text}]]>") } else { quick_xml::escape::escape(&text).into() };
        (format!("> {written}\n"), json!(text))
    });
    leaf.prop_recursive(3, 16, 4, |inner| {
        ("[a-c>/\"]{1,3}", prop::collection::vec(("r|rr|s", inner), 1..4)).prop_map(|(attribute, children)| {
            let mut written = format!(" k='{attribute}'>");
            let mut members = json!({ "@k": attribute });
            for (name, (content, _)) in &children {
                written += &format!("<{name}{content}</{name} ><!-- <r> -->");
                let twins: Vec<_> = children.iter().filter(|other| other.0 == *name).map(|other| &other.1.1).collect();
                members[name] = if let [only] = twins[..] { only.clone() } else { json!(twins) };
            }
            (written, members)
        })
    })
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn any_tree_is_read_back(records in prop::collection::vec(element(), 2..5)) {
        let text: String = records.iter().map(|(content, _)| format!("<r><r{content}</r></r>")).collect();
        let expected: Value = records.iter().map(|(_, value)| json!({ "r": value })).collect();
        prop_assert_eq!(objects(&Case::new(format!("<all>{text}</all>")).read()), expected);
    }

    #[test]
    fn any_markup_gives_one_result_at_every_block_size(
        text in "(<r>|</r>|<r n='1'/>|<r>x</r>|<c>1</c>|<c |<!--|-->|<!\\[CDATA\\[|]]>|<\\?|&e;|[<>&'/\n\r]){0,12}",
        keys in prop::sample::select(vec![
            json!({}), json!({"mode": "rows"}), json!({"record_path": "//r", "common_paths": ["//c", "//c/@n"]}),
        ]),
    ) {
        let document = format!("<!DOCTYPE a [<!ENTITY e '<c/>'>]><a>{text}</a>");
        match xml(&document, keys).try_read() {
            Ok(outcome) => prop_assert!(outcome.rows.iter().all(|row| document.contains(&row.record))),
            Err(error) => prop_assert_eq!(error.class, landfall_core::ErrorClass::File),
        }
    }
}
