//! Decides whose job runs next, so that no source can keep the workers from another.
//!
//! A free worker takes a job of the source that has the fewest running. A job cannot be interrupted, though, and may take
//! minutes. So while all the workers are busy, a source with no job running gets a spare thread for one.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    thread,
};

use rayon_core::ThreadPool;

/// A job must not panic.
pub(super) type Job = Box<dyn FnOnce() + Send>;

pub(super) struct Turns {
    pool: ThreadPool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The jobs are in the order of their coming, each with its source.
    waiting: VecDeque<(Arc<str>, Job)>,
    /// This has the source of each running job, whether on a worker or on a spare thread.
    running: Vec<Arc<str>>,
    busy_workers: usize,
}

impl State {
    fn count_running(&self, source: &Arc<str>) -> usize {
        self.running.iter().filter(|other| *other == source).count()
    }

    fn end(&mut self, source: &Arc<str>) {
        if let Some(index) = self.running.iter().position(|other| other == source) {
            self.running.swap_remove(index);
        }
    }
}

impl Turns {
    pub fn new(pool: ThreadPool) -> Arc<Self> {
        Arc::new(Self { pool, state: Mutex::default() })
    }

    pub fn workers(&self) -> usize {
        self.pool.current_num_threads()
    }

    pub fn add(self: &Arc<Self>, source: &Arc<str>, job: Job) {
        let mut state = self.state();
        state.waiting.push_back((source.clone(), job));
        self.start_spares(state);
        // The pool is called once for each job, and a call that finds none left does nothing.
        let turns = self.clone();
        self.pool.spawn_fifo(move || turns.run_on_worker());
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn run_on_worker(self: &Arc<Self>) {
        let mut state = self.state();
        let next = (0..state.waiting.len()).min_by_key(|index| state.count_running(&state.waiting[*index].0));
        let Some((source, job)) = next.and_then(|index| state.waiting.remove(index)) else { return };
        state.running.push(source.clone());
        state.busy_workers += 1;
        self.start_spares(state);
        job();
        let mut state = self.state();
        state.end(&source);
        state.busy_workers -= 1;
    }

    fn start_spares(self: &Arc<Self>, mut state: MutexGuard<'_, State>) {
        while state.busy_workers == self.workers()
            && let Some((source, _)) = state.waiting.iter().find(|(source, _)| state.count_running(source) == 0)
        {
            let source = source.clone();
            let owner = source.clone();
            let turns = self.clone();
            // If no thread is to be had, the job waits for a worker.
            if thread::Builder::new().name("worker-spare".into()).spawn(move || turns.run_on_spare(&owner)).is_err() {
                return;
            }
            state.running.push(source);
        }
    }

    fn run_on_spare(self: &Arc<Self>, source: &Arc<str>) {
        let mut state = self.state();
        let next = state.waiting.iter().position(|(other, _)| other == source);
        if let Some((_, job)) = next.and_then(|index| state.waiting.remove(index)) {
            drop(state);
            job();
            state = self.state();
        }
        state.end(source);
        self.start_spares(state);
    }
}

#[cfg(test)]
mod tests {
    use std::{
        sync::mpsc::{Receiver, Sender, channel},
        time::Duration,
    };

    use rayon_core::ThreadPoolBuilder;

    use super::*;

    const DEADLINE: Duration = Duration::from_secs(60);

    struct Rig {
        turns: Arc<Turns>,
        tell: Sender<&'static str>,
        started: Receiver<&'static str>,
    }

    impl Rig {
        fn new(workers: usize) -> Self {
            let (tell, started) = channel();
            Self { turns: Turns::new(ThreadPoolBuilder::new().num_threads(workers).build().unwrap()), tell, started }
        }

        /// Adds a job that runs until the result is dropped.
        fn add(&self, source: &'static str) -> Sender<()> {
            let (hold, held) = channel();
            let tell = self.tell.clone();
            let job = move || {
                let _ = tell.send(source);
                let _ = held.recv();
            };
            self.turns.add(&source.into(), Box::new(job));
            hold
        }

        fn next_started(&self) -> &'static str {
            self.started.recv_timeout(DEADLINE).unwrap()
        }
    }

    #[test]
    fn a_source_alone_has_every_worker_and_no_more() {
        let rig = Rig::new(3);
        let _jobs = [(); 5].map(|()| rig.add("slow"));
        assert_eq!([(); 3].map(|()| rig.next_started()), ["slow"; 3]);
        assert_eq!(rig.turns.state().running.len(), 3);
    }

    #[test]
    fn a_source_runs_while_another_holds_every_worker() {
        let rig = Rig::new(2);
        let _jobs = [(); 3].map(|()| rig.add("slow"));
        assert_eq!([(); 2].map(|()| rig.next_started()), ["slow"; 2]);
        drop([(); 3].map(|()| rig.add("healthy")));
        assert_eq!([(); 3].map(|()| rig.next_started()), ["healthy"; 3]);
    }

    #[test]
    fn a_free_worker_goes_to_the_source_that_has_the_fewest() {
        let rig = Rig::new(3);
        let mut running = Vec::from([(); 3].map(|()| rig.add("slow")));
        assert_eq!([(); 3].map(|()| rig.next_started()), ["slow"; 3]);
        let _waiting = ["slow", "healthy", "healthy"].map(|source| rig.add(source));
        assert_eq!(rig.next_started(), "healthy");
        running.pop();
        assert_eq!(rig.next_started(), "healthy");
    }
}
