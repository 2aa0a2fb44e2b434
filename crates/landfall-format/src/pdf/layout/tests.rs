//! The rules of layout, on pages typed in a face whose letters are 6 points wide, on lines 12 points apart.

use hayro_interpret::kurbo::{Affine, Line, Rect, Shape};

use super::{Drawing, Expected, Item, Snippet, divide, join_headings, text};

/// A line that starts with `>` stands 6 points lower than usual, and one that starts with `<` 6 higher.
fn typed(page: &[&str]) -> Vec<Snippet> {
    let mut snippets = Vec::new();
    let mut y = 0.0;
    for line in page {
        y += 12.0 + [('>', 6.0), ('<', -6.0)].iter().find(|(mark, _)| line.starts_with(*mark)).map_or(0.0, |it| it.1);
        let mut x = 0.0;
        for word in line.trim_start_matches(['>', '<']).split(' ') {
            let bounds = Rect::new(x, y - 11.0, x + 6.0 * word.chars().count() as f64, y - 1.0);
            x = bounds.x1 + 6.0;
            snippets.push(Snippet { text: word.into(), bounds, size: 10.0, is_bold: false, is_spaced: true });
        }
    }
    snippets.retain(|snippet| !snippet.text.is_empty());
    snippets
}

/// Each table as `HEADINGS; ROW; ROW`. A grid has rules after these numbers of letters, and of lines.
fn tables_in_grid(page: &[&str], down: &[f64], across: &[f64]) -> Vec<String> {
    let mut drawing = Drawing::default();
    let place = |x: f64, y: f64| (6.0 * x - 3.0, 12.0 * y);
    let mut rule = |from, to| drawing.stroke(&Line::new(from, to).to_path(0.1));
    down.iter().for_each(|&x| rule(place(x, across[0]), place(x, across[across.len() - 1])));
    across.iter().for_each(|&y| rule(place(down[0], y), place(down[down.len() - 1], y)));
    let expected = Expected { is_heading: &|_| false, earlier: None };
    let items = divide(&typed(page), &drawing.into_rules(Affine::IDENTITY), &expected);
    let show = |item| {
        let Item::Table(table) = item else { return None };
        let (headings, rows) = table.rows.split_at(table.heading_rows());
        let rows = rows.iter().map(|row| row.iter().map(|cell| cell.text.clone()).collect());
        let rows = [join_headings(headings, table.columns.len())].into_iter().chain(rows);
        Some(rows.map(|row| row.join("|")).collect::<Vec<_>>().join("; "))
    };
    items.into_iter().filter_map(show).collect()
}

fn tables(page: &[&str]) -> Vec<String> {
    tables_in_grid(page, &[], &[])
}

#[test]
fn a_wrapped_cell_stays_in_its_row_wherever_the_values_stand() {
    let start = ["No  What        Sum", ">A   Nut         100"];
    let end = [">C   Pin         300"];
    let top = [">B   Bolt with   200", "    Washer"];
    let middle = [">    Bolt with", "<B               200", "<    Washer"];
    let foot = [">    Bolt with", "B   Washer      200"];
    for row in [&top[..], &middle, &foot] {
        let found = tables(&[&start[..], row, &end, &[">D   Tack        400"]].concat());
        assert_eq!(found, ["No|What|Sum; A|Nut|100; B|Bolt with Washer|200; C|Pin|300; D|Tack|400"], "{row:?}");
    }
}

#[test]
fn figures_one_under_another_are_never_joined() {
    let page = ["Date   What    Sum", "May    Rent    900", "       gas      45", "June   Rent    900"];
    assert_eq!(tables(&page), ["Date|What|Sum; May|Rent|900; |gas|45; June|Rent|900"]);
}

#[test]
fn a_heading_over_several_columns_goes_to_each() {
    let page = ["          Net sales", "Area    Home    Away", "North    105     201", "South    307     409"];
    assert_eq!(tables(&page), ["Area|Net sales Home|Net sales Away; North|105|201; South|307|409"]);
}

#[test]
fn a_centred_heading_keeps_to_values_that_are_not() {
    let page =
        ["Code          Town          Sum", "A1     Ayr                  105", "B2     Ely                  307"];
    assert_eq!(tables(&page), ["Code|Town|Sum; A1|Ayr|105; B2|Ely|307"]);
}

#[test]
fn a_reports_head_rules_leaders_and_foot_stay_out_of_its_table() {
    let page = [
        "STOCK REPORT      RUN 2024-03-01",
        "",
        "ITEM  NAME           QTY  PRICE",
        "----  -------------  ---  -----",
        "A100  Bolt.........   40   0.25",
        "B7    Washer.......    7   0.05",
        "Acme                    Page 1",
    ];
    assert_eq!(tables(&page), ["ITEM|NAME|QTY|PRICE; A100|Bolt|40|0.25; B7|Washer|7|0.05"]);
}

#[test]
fn a_form_has_no_headings() {
    let page = ["Acme      Order:   A-1", "High St   Due:     May", "Ayr       Terms:   Net"];
    assert_eq!(tables(&page), ["||; Acme|Order:|A-1; High St|Due:|May; Ayr|Terms:|Net"]);
}

#[test]
fn new_headings_after_a_gap_start_another_table() {
    let page = ["Item   Sum", "Nut    105", "Pin    307", "", "Town   Age", "Ayr    800", "Ely    900"];
    assert_eq!(tables(&page), ["Item|Sum; Nut|105; Pin|307", "Town|Age; Ayr|800; Ely|900"]);
}

#[test]
fn headings_and_totals_outside_a_grid_belong_to_it() {
    let page = ["Item   Qty   Sum", "Nut    1     105", "Pin    2     307", "All    3     412"];
    let found = tables_in_grid(&page, &[0.0, 6.0, 12.0, 18.0], &[1.0, 2.0, 3.0]);
    assert_eq!(found, ["Item|Qty|Sum; Nut|1|105; Pin|2|307; All|3|412"]);
}

#[test]
fn rules_that_are_left_out_do_not_join_figures() {
    let page = ["Item   Qty   Sum", "Nut    1     105", "Pin    2     307", "Tack   3     412"];
    let found = tables_in_grid(&page, &[0.0, 6.0, 18.0], &[0.0, 1.0, 4.0]);
    assert_eq!(found, ["Item|Qty|Sum; Nut|1|105; Pin|2|307; Tack|3|412"]);
}

#[test]
fn the_lines_of_a_drawn_cell_are_one_value() {
    let page = ["Name   Street    Phone", "Ann    High St   555-1", "Lee    Ayr       555-2"];
    let found = tables_in_grid(&page, &[0.0, 6.0, 16.0, 24.0], &[0.0, 1.0, 3.0]);
    assert_eq!(found, ["Name|Street|Phone; Ann Lee|High St Ayr|555-1 555-2"]);
}

#[test]
fn lists_justified_prose_and_charts_are_not_tables() {
    let list = ["1.   Open the box", "2.   Count the parts", "3.   Sign here"];
    let prose = ["all  the  men  who  had  one", "and  the  few  who  had  two", "but  not  any  who  had  ten"];
    let chart = ["30      12", "20            9", "10                  4", "0       A     B     C"];
    for page in [&list[..], &prose, &chart] {
        assert_eq!(tables(page), [""; 0]);
    }
}

#[test]
fn columns_of_prose_are_read_one_after_the_other() {
    let left = "words that run on down the left";
    let right = "and those that follow on the right";
    let line = format!("{left}    {right}");
    assert_eq!(text(&typed(&[line.as_str(); 6])), [[left; 6], [right; 6]].concat());
    assert_eq!(tables(&[line.as_str(); 6]), [""; 0]);
}

#[test]
fn hebrew_is_read_from_the_right_and_its_figures_from_the_left() {
    assert_eq!(text(&typed(&["12.5 \u{5D2}\u{5D1}\u{5D0}"])), ["\u{5D0}\u{5D1}\u{5D2} 12.5"]);
}
