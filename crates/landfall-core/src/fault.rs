//! Points at which a test can kill or freeze the real process, or make a step fail.
//!
//! `LANDFALL_FAULT=STEP=ACTION` fires once, the first time that the step is reached; `STEP=ACTION@3` fires the third
//! time. The actions are `kill` (SIGKILL), `stop` (SIGSTOP) and `fail` (a transient error). The points are in every
//! build, so that the binary that is tested is the one that ships.

use std::sync::{
    LazyLock,
    atomic::{AtomicU64, Ordering},
};

use rustix::process::{Pid, Signal, getpid, kill_process};

use crate::{Error, Result};

struct Fault {
    step: String,
    action: String,
    on_visit: u64,
    visits: AtomicU64,
}

static FAULT: LazyLock<Option<Fault>> = LazyLock::new(|| {
    let setting = std::env::var("LANDFALL_FAULT").ok()?;
    let (step, action) = setting.split_once('=')?;
    let (action, on_visit) = action.split_once('@').unwrap_or((action, "1"));
    Some(Fault { step: step.into(), action: action.into(), on_visit: on_visit.parse().ok()?, visits: 0.into() })
});

/// A signal for the process's own id may be handled by another thread, while this one runs on past the step.
fn own_thread() -> Pid {
    let path = std::fs::read_link("/proc/thread-self").unwrap_or_default();
    path.file_name().and_then(|id| Pid::from_raw(id.to_str()?.parse().ok()?)).unwrap_or_else(getpid)
}

/// Marks that the protocol has reached `step`.
pub fn reached(step: &str) -> Result<()> {
    let Some(fault) = FAULT.as_ref().filter(|fault| fault.step == step) else { return Ok(()) };
    if fault.visits.fetch_add(1, Ordering::SeqCst) + 1 != fault.on_visit {
        return Ok(());
    }
    match fault.action.as_str() {
        "kill" => kill_process(own_thread(), Signal::KILL).map_err(Error::transient),
        "stop" => kill_process(own_thread(), Signal::STOP).map_err(Error::transient),
        _ => Err(Error::transient(format!("LANDFALL_FAULT made the step {step} fail"))),
    }
}
