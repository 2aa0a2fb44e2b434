use super::*;

fn patterns(texts: &[&str]) -> PathPatterns {
    PathPatterns::new(&texts.iter().map(ToString::to_string).collect::<Vec<_>>()).unwrap()
}

fn including(pattern: &str) -> Selection {
    Selection { include: vec![patterns(&[pattern])], ..Selection::default() }
}

#[test]
fn patterns_are_ant_patterns_with_dates() {
    for (pattern, path, expected) in [
        ("*.csv", "a.CSV", true),
        ("*.csv", "in/a.csv", false),
        ("./**/*.csv", "a.csv", true),
        ("/**/*.csv", "x/two\nlines/a.csv", true),
        ("old/", "old/2024/a.csv", true),
        ("old/", "old", false),
        ("a?.csv", "a/.csv", false),
        ("a?.csv", "aя.csv", true),
        ("*я", "я", true),
        ("50% [x]{y}.csv", "50% [x]{y}.csv", true),
        ("[ab].csv", "a.csv", false),
        ("ÜBER*", "über.csv", true),
        ("ΟΔΟΣ*", "οδος.csv", true),
        ("{yyyy}/{MM}/*_{dd}{HH}.csv", "2024/02/a_b_2923.csv", true),
        ("{yyyy}/{MM}/*", "2024/13/a", false),
        ("{yyyy}/*", "+024/a", false),
        ("*a*a*a*a*a*a*a*a*a*a*a*b*", &"a".repeat(250), false),
    ] {
        assert_eq!(patterns(&[pattern]).matches(path), expected, "{pattern} on {path}");
    }
    assert!(patterns(&["a", "{dd}"]).has_dates() && !patterns(&["{day}"]).has_dates());
}

/// Returns every text of up to `length` of the pieces.
fn sequences(pieces: &[&str], separator: &str, length: usize) -> Vec<String> {
    let mut all: Vec<String> = pieces.iter().map(ToString::to_string).collect();
    if length > 1 {
        let rests = sequences(pieces, separator, length - 1);
        all.extend(pieces.iter().flat_map(|first| rests.iter().map(move |rest| format!("{first}{separator}{rest}"))));
    }
    all
}

#[test]
fn patterns_agree_with_globset_and_never_prune_a_folder_that_holds_a_match() {
    let paths = sequences(&["a", "B", "ab", "aba"], "/", 3);
    for pattern in sequences(&["**", "*", "a", "?b*", "*a*a"], "/", 3) {
        let reference = Patterns::new(std::slice::from_ref(&pattern)).unwrap();
        let excluding = Selection { exclude: patterns(&[&pattern]), ..Selection::default() };
        for (selection, on_match) in [(including(&pattern), true), (excluding, false)] {
            for path in &paths {
                assert_eq!(selection.takes(path) == on_match, reference.matches(path), "{pattern} on {path}");
                let is_reached = path.match_indices('/').all(|(end, _)| selection.enters(&path[..end]));
                assert_eq!(is_reached && selection.takes_once_entered(path), selection.takes(path), "{pattern} {path}");
            }
        }
    }
}

#[test]
fn folders_that_cannot_hold_a_match_are_not_entered() {
    let selection = Selection {
        exclude: patterns(&["**/old/", "in/x/*"]),
        exclude_names: Patterns::new(&["_*".into()]).unwrap(),
        hidden_folders: vec!["in/done".into()],
        horizon: Horizon { after: Some("in/c/5.csv".into()), dates: None },
        ..including("IN/*/**/*.csv")
    };
    for folder in ["in", "in/c", "in/x", "in/done2", "in/x/y"] {
        assert!(selection.enters(folder), "{folder}");
    }
    for folder in ["out", "in/b", "in/c-", "in/done", "in/x/Old", "in/x/_tmp"] {
        assert!(!selection.enters(folder), "{folder}");
    }
}

#[test]
fn a_horizon_keeps_the_periods_that_overlap_it() {
    let dates = Some("2023-12-30T22:30:00".parse().unwrap()..="2024-01-02T01:00:00".parse().unwrap());
    let within = |pattern| Selection { horizon: Horizon { after: None, dates: dates.clone() }, ..including(pattern) };
    let hourly = within("{yyyy}/{MM}/{dd}/{HH}/*");
    for folder in ["2023", "2023/12", "2023/12/30/22", "2024/01/01/23", "2024/01/02/01"] {
        assert!(hourly.enters(folder), "{folder}");
    }
    for folder in ["2022", "2023/11", "2023/12/30/21", "2024/01/03", "2024/01/02/02", "2024/12"] {
        assert!(!hourly.enters(folder), "{folder}");
    }
    assert!(within("{dd}/{MM}/*").enters("31") && !within("{dd}/{MM}/*").enters("31/01"));
    assert!(within("*{yyyy}{MM}{dd}*").takes("19990101_20240101.csv") && !within("*{yyyy}*").takes("1999.csv"));
    assert!(within("*.csv").takes("1999.csv"));
}

#[test]
fn a_refusal_names_its_rule() {
    let selection = Selection {
        exclude: patterns(&["x", "old/"]),
        exclude_names: Patterns::new(&["_*".into()]).unwrap(),
        ..including("**/*.csv")
    };
    assert_eq!(selection.why_not("a.csv"), None);
    assert_eq!(selection.why_not("a.txt").unwrap(), r#"it matches no `include` pattern of ["**/*.csv"]"#);
    assert_eq!(selection.why_not("old/a.csv").unwrap(), r#"it matches the `exclude` pattern "old/""#);
    assert_eq!(selection.why_not("_t/a.csv").unwrap(), r#"the name "_t" matches `scan.exclude`"#);
}
