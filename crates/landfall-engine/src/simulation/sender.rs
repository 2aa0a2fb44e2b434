//! The sender, who writes small CSV files into a folder and knows which records it means to have delivered.
//!
//! No two records are alike. A file that has been copied or renamed never changes, and one that has changed is never
//! copied or renamed, since what that means would depend on which versions a scan happened to see.

use std::{
    fs::{self, File},
    io::Write,
    path::PathBuf,
    time::{Duration, SystemTime},
};

use rand::{Rng, rngs::StdRng, seq::SliceRandom};

use super::store::Record;

const ORDER_COLUMNS: [&str; 6] = ["order_id", "customer", "product", "shop", "clerk", "channel"];
const NEW_COLUMNS: [&str; 5] = ["coupon", "gift", "courier", "region", "campaign"];
/// Files with one of these sets of columns are a dataset of their own, whatever their names are.
const OTHER_SHAPES: [[&str; 2]; 4] = [["item", "shelf"], ["driver", "van"], ["guest", "room"], ["author", "title"]];
const DELIVERIES_PER_SHAPE: usize = 6;
/// The sender changes only its latest files, which are the likeliest to be in a load.
const RECENT_FILES: usize = 3;

/// How the sender changes a file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Habit {
    /// It adds records at the end.
    Appends,
    /// It writes other records in place of the file's.
    Replaces,
}

#[derive(Clone, Copy, PartialEq)]
enum History {
    New,
    Changed,
    HasOtherName,
}

struct Delivery {
    stem: String,
    columns: Vec<&'static str>,
    records: Vec<Record>,
    history: History,
}

impl Delivery {
    fn text(&self) -> String {
        let mut lines = vec![self.columns.join(",")];
        lines.extend(self.records.iter().map(|record| match record {
            Record::Row(values) => self.columns.iter().map(|name| &*values[*name]).collect::<Vec<_>>().join(","),
            Record::Reject(line) => line.clone(),
        }));
        lines.join("\n") + "\n"
    }
}

pub struct Sender {
    folder: PathBuf,
    habit: Habit,
    deliveries: Vec<Delivery>,
    records_made: u64,
    files_written: u64,
}

impl Sender {
    pub fn new(folder: PathBuf, habit: Habit) -> Self {
        fs::create_dir(&folder).unwrap();
        Self { folder, habit, deliveries: Vec::new(), records_made: 0, files_written: 0 }
    }

    /// Returns each record that the sink must hold in the end.
    pub fn meant(&self) -> impl Iterator<Item = &Record> {
        self.deliveries.iter().flat_map(|delivery| &delivery.records)
    }

    /// Returns the names of the files that are in the folder.
    pub fn names(&self) -> Vec<String> {
        fs::read_dir(&self.folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
    }

    /// Does one thing to the folder, and says what that was.
    pub fn act(&mut self, rng: &mut StdRng) -> String {
        let count = self.deliveries.len();
        if count == 0 {
            return self.deliver(rng);
        }
        let index = rng.gen_range(count.saturating_sub(RECENT_FILES)..count);
        match (rng.gen_range(0..10), self.deliveries[index].history) {
            (0..=2, History::New | History::Changed) => self.change(index, rng),
            (3, History::New | History::Changed) => self.send_again(index),
            (4, History::New) => self.copy(index),
            (5, History::New) => self.rename(index),
            _ => self.deliver(rng),
        }
    }

    fn deliver(&mut self, rng: &mut StdRng) -> String {
        let index = self.deliveries.len();
        let other_shape = OTHER_SHAPES[index / DELIVERIES_PER_SHAPE % OTHER_SHAPES.len()];
        let (family, mut columns) = match rng.gen_range(0..5) {
            0 => ("north", other_shape.to_vec()),
            1 => ("south", other_shape.to_vec()),
            _ => ("orders", ORDER_COLUMNS.to_vec()),
        };
        if family == "orders" && rng.gen_bool(0.5) {
            columns.extend(NEW_COLUMNS.choose(rng));
        }
        let stem = format!("{family}_{index}");
        let records = self.make_records(&columns, rng);
        self.deliveries.push(Delivery { stem, columns, records, history: History::New });
        format!("writes {}", self.write(index, ""))
    }

    fn change(&mut self, index: usize, rng: &mut StdRng) -> String {
        let records = self.make_records(&self.deliveries[index].columns.clone(), rng);
        let delivery = &mut self.deliveries[index];
        if self.habit == Habit::Replaces {
            delivery.records.clear();
        }
        delivery.records.extend(records);
        delivery.history = History::Changed;
        format!("changes {}", self.write(index, ""))
    }

    fn send_again(&mut self, index: usize) -> String {
        self.deliveries[index].history = History::Changed;
        format!("sends {} again", self.write(index, ""))
    }

    fn copy(&mut self, index: usize) -> String {
        self.deliveries[index].history = History::HasOtherName;
        format!("writes the copy {}", self.write(index, " (1)"))
    }

    fn rename(&mut self, index: usize) -> String {
        let delivery = &mut self.deliveries[index];
        delivery.history = History::HasOtherName;
        let old = format!("{}.csv", delivery.stem);
        let new = format!("{}_final.csv", delivery.stem);
        fs::rename(self.folder.join(&old), self.folder.join(&new)).unwrap();
        format!("renames {old} to {new}")
    }

    /// Makes one to three rows. Now and then a line with too many fields lies among them.
    fn make_records(&mut self, columns: &[&str], rng: &mut StdRng) -> Vec<Record> {
        let mut records = Vec::new();
        for position in 0..rng.gen_range(1..=3) {
            self.records_made += 1;
            let value = format!("v{}", self.records_made);
            if position == 2 {
                records.push(Record::Reject(vec![format!("bad{value}"); columns.len() + 2].join(",")));
            }
            records.push(Record::Row(columns.iter().map(|name| (name.to_string(), value.clone())).collect()));
        }
        records
    }

    /// Writes a delivery with `suffix` after its stem, and returns the file's name.
    fn write(&mut self, index: usize, suffix: &str) -> String {
        let delivery = &self.deliveries[index];
        let name = format!("{}{suffix}.csv", delivery.stem);
        let mut file = File::create(self.folder.join(&name)).unwrap();
        file.write_all(delivery.text().as_bytes()).unwrap();
        // A file's id and its place in the queue come from its time, so that must not be the real one.
        self.files_written += 1;
        file.set_modified(SystemTime::UNIX_EPOCH + Duration::new(1_600_000_000 + self.files_written, 1000)).unwrap();
        name
    }
}
