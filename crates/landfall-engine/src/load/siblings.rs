//! Reads the files of one load again by what the others in it have shown.
//!
//! They are first opened side by side, each knowing only the receipts. Nearly always they then agree, and nothing is
//! done here. A day without records, which shows little by itself, is the usual one that does not.

use std::sync::Arc;

use futures::future::try_join_all;
use landfall_core::{ErrorClass, FileLayout, Result};
use landfall_format::Memory;

use super::{
    admission::{Candidate, LoadMode},
    examine::{Examined, examine_again},
    input::Input,
};
use crate::{observe::Progress, support::blocking};

/// Files of one header that keep contradicting each other are each left as they were last read.
const ROUNDS_MAX: usize = 3;

/// A file as it was examined, with the mode that it was admitted in.
pub(super) struct Sibling {
    pub candidate: Candidate,
    pub mode: Option<LoadMode>,
    pub examined: Result<Examined>,
}

impl Sibling {
    /// A file's layouts are known only if all of it is held.
    fn held(&self) -> Option<(&Input, &[FileLayout])> {
        let Ok(Examined::Admitted((input, _))) = &self.examined else { return None };
        Some((input, &input.ending.get()?.layouts))
    }

    /// Whether it might be read differently with `memory`, which has just learnt `news`.
    fn is_stale(&self, memory: &Memory, news: &[FileLayout]) -> bool {
        // The records that have landed before were counted off in its first reading.
        if self.mode.as_ref().is_none_or(|mode| !mode.offsets.is_empty()) {
            return false;
        }
        let Some((input, layouts)) = self.held() else {
            return self.examined.as_ref().is_err_and(|error| error.class == ErrorClass::File);
        };
        let mut formats = input.held.iter().flatten().filter_map(|portion| portion.part.options.get("type"));
        let is_remembered = !layouts.is_empty() && layouts.iter().all(|layout| memory.layouts.contains(layout));
        !is_remembered && formats.any(|format| news.iter().any(|layout| *format == layout.format))
    }

    /// It blocks.
    fn read_again(&mut self, memory: &Arc<Memory>, room_bytes: usize, progress: &Arc<Progress>) {
        let Some(mode) = &self.mode else { return };
        let mut file = self.candidate.file.clone();
        file.memory = memory.clone();
        let Some(examined) = examine_again(&file, mode, room_bytes, progress) else { return };
        if let Some((input, _)) = self.held() {
            input.meter.rewind();
        }
        self.candidate.file = file;
        self.examined = examined;
    }
}

pub(super) async fn reconcile(
    mut siblings: Vec<Sibling>,
    memory: &mut Arc<Memory>,
    room_bytes: usize,
    threads: usize,
    progress: &Arc<Progress>,
) -> Result<Vec<Sibling>> {
    let mut teachers = Vec::new();
    while siblings.len() > 1 && teachers.len() < ROUNDS_MAX {
        let with_news = siblings.iter().enumerate().find_map(|(index, sibling)| {
            if teachers.contains(&index) {
                return None;
            }
            let (_, layouts) = sibling.held()?;
            layouts.iter().any(|layout| !memory.layouts.contains(layout)).then(|| (index, layouts.to_vec()))
        });
        let Some((teacher, news)) = with_news else { break };
        teachers.push(teacher);
        for layout in &news {
            Arc::make_mut(memory).learn(layout);
        }
        let stale: Vec<bool> = siblings.iter().map(|sibling| sibling.is_stale(memory, &news)).collect();
        if !stale.contains(&true) {
            continue;
        }
        let per_thread = siblings.len().div_ceil(threads);
        let mut all = siblings.into_iter().zip(stale);
        let readers = (0..threads).map(|_| {
            let some: Vec<_> = all.by_ref().take(per_thread).collect();
            let memory = memory.clone();
            let progress = progress.clone();
            let refresh = move |(mut sibling, is_stale): (Sibling, bool)| {
                if is_stale {
                    sibling.read_again(&memory, room_bytes, &progress);
                }
                sibling
            };
            blocking(move || some.into_iter().map(refresh).collect::<Vec<_>>())
        });
        siblings = try_join_all(readers).await?.into_iter().flatten().collect();
    }
    Ok(siblings)
}
