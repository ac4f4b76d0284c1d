//! Every call that only Unix has.

// Much of it is advice that only Linux takes.
#![cfg_attr(not(target_os = "linux"), allow(unused))]

mod machine;
mod writing;

use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

pub(crate) use machine::*;
pub(crate) use writing::*;

static FORKS: AtomicU64 = AtomicU64::new(0);

/// Tells a forked child from its parent, without the system call that asking for the pid takes.
#[derive(Clone, Copy)]
pub(crate) struct Process(u64);

impl Process {
    pub fn current() -> Self {
        static REGISTERED: Once = Once::new();
        extern "C" fn count_fork() {
            FORKS.fetch_add(1, Ordering::Relaxed);
        }
        // SAFETY: the handler only adds to an atomic, which a forked child may do.
        REGISTERED.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(count_fork)) });
        Self(FORKS.load(Ordering::Relaxed))
    }

    pub fn is_current(self) -> bool {
        self.0 == FORKS.load(Ordering::Relaxed)
    }
}

/// Opens for reading, without waiting for a FIFO's writer.
pub(crate) fn open(path: &str) -> io::Result<File> {
    OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(path)
}

/// Asks the kernel to read further ahead than it would, or not at all: what follows a block belongs
/// to another reader.
pub(crate) fn advise_reading(file: &File, is_sequential: bool) {
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::Advice;
        let _ = rustix::fs::fadvise(
            file,
            0,
            None,
            if is_sequential { Advice::Sequential } else { Advice::Random },
        );
    }
}

pub(crate) fn standard_input() -> io::Result<File> {
    io::stdin().as_fd().try_clone_to_owned().map(File::from)
}

/// Whether the storage kept a thread waiting.
#[derive(Clone, Copy)]
pub(crate) enum Waited {
    No,
    /// As a local disk does.
    Briefly,
    /// Longer than a local disk takes for a chunk.
    Long,
}

pub(crate) fn watching_waits<T>(read: impl FnOnce() -> T) -> (T, Waited) {
    const BRIEF: Duration = Duration::from_micros(500);
    const LONG: Duration = Duration::from_millis(3);
    let (start, before) = (Instant::now(), thread_usage());
    let result = read();
    let time = start.elapsed();
    let waited = match (time >= BRIEF).then(thread_usage) {
        Some(after) if after.ru_nvcsw == before.ru_nvcsw => Waited::No,
        Some(_) if time >= LONG => Waited::Long,
        // Page faults also block briefly, and more threads would only make them worse.
        Some(after) if after.ru_inblock != before.ru_inblock => Waited::Briefly,
        _ => Waited::No,
    };
    (result, waited)
}

/// It tells how often this thread has blocked, and how much it has read from a device.
fn thread_usage() -> libc::rusage {
    // SAFETY: the struct holds only integers, for which zero is valid.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    #[cfg(target_os = "linux")]
    // SAFETY: the pointer is to a struct of the right type that outlives the call.
    unsafe {
        libc::getrusage(libc::RUSAGE_THREAD, &raw mut usage)
    };
    usage
}

/// A write to a closed socket then only fails, even if the host has not told the signal to be ignored.
#[cfg(feature = "http")]
pub(crate) fn block_broken_pipe_signal() {
    // SAFETY: the set is initialised before it is read, and only this thread's mask changes.
    unsafe {
        let mut signals = std::mem::zeroed();
        libc::sigemptyset(&raw mut signals);
        libc::sigaddset(&raw mut signals, libc::SIGPIPE);
        libc::pthread_sigmask(libc::SIG_BLOCK, &raw const signals, std::ptr::null_mut());
    }
}

/// Ends a wait for a stream from another thread. Both ends live together, so that no write can
/// raise SIGPIPE.
pub(crate) struct Interrupt(PipeReader, PipeWriter, AtomicBool);

impl Interrupt {
    pub fn new() -> io::Result<Self> {
        io::pipe().map(|(reader, writer)| Self(reader, writer, false.into()))
    }

    /// Call this once: the pipe is never emptied.
    pub fn raise(&self) {
        self.2.store(true, Ordering::Relaxed);
        let _ = (&self.1).write(&[0]);
    }

    pub fn is_raised(&self) -> bool {
        self.2.load(Ordering::Relaxed)
    }

    pub fn sleep(&self, time: Duration) -> io::Result<()> {
        self.wait(None, Some(time)).map(drop)
    }

    /// Waits for the stream, then takes whatever is there. 0 is the end of the stream.
    pub fn read(
        &self,
        mut stream: &File,
        buffer: &mut [u8],
        patience: Option<Duration>,
    ) -> io::Result<usize> {
        let mut filled = 0;
        while filled < buffer.len() {
            if !self.wait(Some(stream), if filled > 0 { Some(Duration::ZERO) } else { patience })? {
                return if filled > 0 { Ok(filled) } else { Err(ErrorKind::TimedOut.into()) };
            }
            match stream.read(&mut buffer[filled..]) {
                Ok(0) => break,
                Ok(count) => filled += count,
                Err(error)
                    if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::WouldBlock) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(filled)
    }

    /// Returns whether the stream is ready, or an error once this has been raised.
    fn wait(&self, stream: Option<&File>, timeout: Option<Duration>) -> io::Result<bool> {
        let watched = stream.map_or(self.0.as_fd(), File::as_fd);
        let mut both = [PollFd::new(&self.0, PollFlags::IN), PollFd::new(&watched, PollFlags::IN)];
        let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
        let ready = retry_on_intr(|| poll(&mut both, timeout.as_ref()))?;
        if both[0].revents().is_empty() {
            Ok(ready > 0)
        } else {
            Err(io::Error::other("the loader was stopped"))
        }
    }
}

/// A shell command in a process group of its own. Dropping it while it runs ends the whole group.
pub(crate) struct Subprocess {
    child: Child,
    is_reaped: bool,
}

impl Subprocess {
    /// Starts the command, and returns its standard output too.
    pub fn spawn(command: &str) -> io::Result<(Self, File)> {
        let (output, childs_end) = io::pipe()?;
        // A larger pipe lets the command work while a chunk is parsed.
        #[cfg(target_os = "linux")]
        let _ = rustix::pipe::fcntl_setpipe_size(&output, 1 << 20);
        Ok((Self::start(command, Stdio::null(), childs_end.into())?, OwnedFd::from(output).into()))
    }

    fn start(command: &str, input: Stdio, output: Stdio) -> io::Result<Self> {
        let mut shell = Command::new("/bin/sh");
        let child =
            shell.args(["-c", command]).stdin(input).stdout(output).process_group(0).spawn()?;
        Ok(Self { child, is_reaped: false })
    }

    fn try_wait(&mut self) -> Option<io::Result<ExitStatus>> {
        let status = self.child.try_wait().transpose();
        self.is_reaped = status.is_some();
        status
    }

    pub fn wait(&mut self, interrupt: &Interrupt) -> io::Result<ExitStatus> {
        let mut pause = Duration::from_micros(50);
        loop {
            if let Some(status) = self.try_wait() {
                return status;
            }
            interrupt.sleep(pause)?;
            pause = (pause * 2).min(Duration::from_millis(20));
        }
    }
}

impl Drop for Subprocess {
    fn drop(&mut self) {
        let pid = Pid::from_child(&self.child);
        // Once anyone has reaped the child, its number may belong to a stranger.
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        if !self.is_reaped && waitid(WaitId::Pid(pid), peek).is_ok() {
            let _ = kill_process_group(pid, Signal::KILL);
            let _ = self.child.wait();
        }
    }
}
