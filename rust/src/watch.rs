//! Cancels a matcher whose work goes on for too long. llguidance's own limits count items, and one
//! item may take time in proportion to all the others.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;
use std::time::Duration;

use llguidance::{CancellationHandle, Matcher};

/// The limit is 3 s. It is counted in ticks and not by the clock, so that a machine's sleep cancels
/// nothing.
const TICK: Duration = Duration::from_millis(100);
const MOST_TICKS: u32 = 30;

struct Watched {
    matchers: Vec<(Weak<CancellationHandle>, u32)>,
    has_thread: bool,
}

static WATCHED: Mutex<Watched> = Mutex::new(Watched {
    matchers: Vec::new(),
    has_thread: false,
});

/// A timeout for one matcher. Unless this is dropped in time, the matcher is cancelled, and fails
/// from then on.
pub struct Watch {
    _handle: Arc<CancellationHandle>,
}

impl Watch {
    pub fn new(matcher: &Matcher) -> Self {
        let handle = Arc::new(matcher.cancellation_handle().unwrap_or_default());
        let mut watched = lock();
        watched.matchers.push((Arc::downgrade(&handle), 0));
        watched.has_thread = watched.has_thread || thread::Builder::new().spawn(run).is_ok();
        Self { _handle: handle }
    }
}

fn lock() -> MutexGuard<'static, Watched> {
    WATCHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The watching thread. It ends when there is nothing to watch, and the next `Watch` starts
/// another.
fn run() {
    loop {
        thread::sleep(TICK);
        let mut watched = lock();
        watched.matchers.retain_mut(|(handle, ticks)| {
            *ticks += 1;
            match handle.upgrade() {
                Some(handle) if *ticks >= MOST_TICKS => handle.cancel(),
                Some(_) => return true,
                None => {}
            }
            false
        });
        if watched.matchers.is_empty() {
            watched.has_thread = false;
            return;
        }
    }
}
