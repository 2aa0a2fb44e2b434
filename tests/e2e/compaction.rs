//! Lakes that have had many loads.

use std::fs;

use rustix::process::Signal;

use crate::harness::{Kind, Site, numbered};

macro_rules! in_every_lake {
    ($($test:ident)*) => {
        on_every_sink!(@kind parquet Parquet [test] $($test)*);
        on_every_sink!(@kind jsonl Jsonl [test] $($test)*);
        on_every_sink!(@kind delta Delta [test] $($test)*);
    };
}

in_every_lake! {
    loads_join_small_parts_unless_the_sink_forbids_it
    undo_reprocess_and_verify_work_on_joined_parts_also_without_the_state
    a_kill_at_each_step_of_a_compaction_loses_and_doubles_nothing
    the_error_table_can_be_deleted
}

/// Lands each of `ids` in a load of its own, with a reject.
fn load_each(site: &Site, ids: impl IntoIterator<Item = u64>) {
    for id in ids {
        site.write(&format!("in/{id}.csv"), numbered([id]) + "bad\n");
        site.once().exits(0);
    }
}

fn loads_join_small_parts_unless_the_sink_forbids_it(site: Site) {
    // Files that are followed never share a load.
    site.configure("follow = true");
    let config = fs::read_to_string(site.path("landfall.toml")).unwrap();
    site.write("landfall.toml", config.replace("[sinks.out]", "[sinks.out]\ncompact = false"));
    let load = |ids: std::ops::Range<u64>| {
        ids.for_each(|id| site.write(&format!("in/{id}.jsonl"), format!("{{\"id\":{id}}}\n")));
        site.once().exits(0);
    };
    load(0..40);
    assert_eq!(site.sink.live_parts("t").len(), 40);
    site.write("landfall.toml", config);
    load(40..60);
    assert!(site.sink.live_parts("t").len() < 20);
    site.assert_ids(0..60);
    site.run(&["verify"]).exits(0);
}

fn undo_reprocess_and_verify_work_on_joined_parts_also_without_the_state(site: Site) {
    site.configure("max_rejects = \"100%\"");
    load_each(&site, 1..=4);
    let compacted = site.run(&["compact", "--json"]).exits(0).json();
    assert_eq!(compacted["tables"][0]["parts_saved"], 6);
    assert_eq!((site.sink.live_parts("t").len(), site.sink.live_parts("t_error").len()), (1, 1));
    site.delete_state();
    site.once().exits(0);
    site.run(&["undo", "t", "2.csv"]).exits(0);
    site.run(&["reprocess", "t", "3.csv"]).exits(0);
    site.assert_ids([1, 3, 4]);
    assert_eq!(site.sink.rows("t_error", &["_file"]), ["1.csv", "3.csv", "4.csv"]);
    site.run(&["verify"]).exits(0);
}

fn a_kill_at_each_step_of_a_compaction_loses_and_doubles_nothing(site: Site) {
    site.configure("max_rejects = \"100%\"\n[state]\nlease = \"1s\"");
    load_each(&site, [0]);
    for (step, id) in ["sink-committing", "sink-committed", "part-published", "committed"].into_iter().zip(1..) {
        load_each(&site, [id]);
        assert!(site.start_with_fault(&format!("{step}=kill"), &["compact"]).wait().was_killed(), "{step}");
        site.once().exits(0);
        site.assert_ids(0..=id);
        assert_eq!(site.sink.rows("t_error", &["_row"]).len() as u64, id + 1, "{step}");
    }
    assert!(site.sink.parts("_landfall/staging").is_empty());
}

fn the_error_table_can_be_deleted(site: Site) {
    site.configure("max_rejects = \"100%\"\non_change = \"replace\"");
    load_each(&site, [1, 2]);
    // The last receipt now adds a part of rejects, and removes a part of rows and one of rejects.
    site.write_dated("in/2.csv", numbered([3]) + "worse\n", 1000);
    site.once().exits(0);
    fs::remove_dir_all(site.path("out/t_error")).unwrap();
    load_each(&site, [4]);
    site.assert_ids([1, 3, 4]);
}

#[test]
fn a_vacuum_of_parts_that_the_log_does_not_list_yet_does_not_stop_a_single_writer() {
    for is_killed in [false, true] {
        let site = Site::new(Kind::Delta);
        site.configure("[state]\nlease = \"1s\"");
        let config = fs::read_to_string(site.path("landfall.toml")).unwrap();
        site.write("landfall.toml", config.replace("[sinks.out]", "[sinks.out]\nsingle_writer = true"));
        site.write("in/1.csv", numbered([1]));
        site.once().exits(0);
        let listed = site.names_in("out/t");
        site.write("in/2.csv", numbered([2]));
        let run = site.start_with_fault("part-published=stop", &["run", "--once"]);
        run.wait_until_frozen();
        let unlisted = site.names_in("out/t").into_iter().find(|name| !listed.contains(name)).unwrap();
        fs::remove_file(site.path(&format!("out/t/{unlisted}"))).unwrap();
        if is_killed {
            run.signal(Signal::KILL);
            assert!(run.wait().was_killed());
            site.once().exits(0);
        } else {
            run.signal(Signal::CONT);
            run.wait().exits(0);
        }
        site.assert_ids([1, 2]);
        assert!(site.sink.parts("_landfall/staging").is_empty());
    }
}

#[test]
fn verify_counts_again_if_a_new_column_or_type_rewrites_the_parts_meanwhile() {
    for later in ["id,a,b,c\n2,1,y,z\n", "id,a,b\n2,1.5,y\n"] {
        let site = Site::new(Kind::Parquet);
        site.write("in/a.csv", "id,a,b\n1,1,y\n");
        site.once().exits(0);
        let before = site.names_in("out/t");
        let verify = site.start_with_fault("parts-listed=stop", &["verify"]);
        verify.wait_until_frozen();
        site.write("in/b.csv", later);
        site.once().exits(0);
        assert!(!site.names_in("out/t").contains(&before[0]));
        verify.signal(Signal::CONT);
        verify.wait().exits(0);
    }
}

#[test]
fn a_new_column_is_added_to_the_earlier_parts_of_a_parquet_table() {
    let site = Site::new(Kind::Parquet);
    site.write("in/a.csv", "id,a,b\n1,x,y\n");
    site.once().exits(0);
    let before = site.names_in("out/t");
    site.write("in/b.csv", "id,a,b,c\n2,x,y,z\n");
    site.once().exits(0);
    assert_eq!(site.sink.rows("t", &["id", "c"]), ["1|∅", "2|z"]);
    assert!(!site.names_in("out/t").contains(&before[0]));

    let config = fs::read_to_string(site.path("landfall.toml")).unwrap();
    site.write("landfall.toml", config.replace("[sinks.out]", "[sinks.out]\nbackfill_columns = false"));
    let before = site.names_in("out/t");
    site.write("in/c.csv", "id,a,b,c,d\n3,x,y,z,w\n");
    site.once().exits(0);
    assert_eq!(site.names_in("out/t")[..2], before);
}
