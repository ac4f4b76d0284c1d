//! In place of the network, in a build without it. No value of these types can exist.

use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::RecvTimeoutError;
use std::task::{Poll, Waker};
use std::time::Duration;

use wds_core::budget::Budget;
use wds_core::nodes::Request;
use wds_core::{Bytes, Options, Read, Result};

use crate::failure::built_without;
use crate::meters::Meters;
use crate::pool::Pool;
use crate::recipient::{Received, Recipient};
use crate::unix::Interrupt;

pub(crate) enum Remote {}
pub(crate) type Download = Remote;
pub(crate) type Upload = Remote;
pub(crate) type Nodes = Remote;
pub(crate) type Asking = Remote;

impl Remote {
    pub fn start(_: &Options, _: Arc<Meters>) -> Result<Arc<Self>> {
        Err(built_without("http"))
    }

    never_called! {
        crate:
        download(&str, Range<u64>) -> Result<Download>;
        upload(&str, u64) -> Result<Upload>;
        list(&str, bool) -> Result<Vec<String>>;
        exists(&str) -> Result<bool>;
        remove(&str) -> Result<()>;
        forget_versions() -> ();
        worth_opening() -> usize;
        serve(&Read, &Arc<Budget>) -> ();
        poll_chunk(&Arc<Pool>, &Waker) -> Poll<Result<Option<Bytes>>>;
        size() -> Option<u64>;
        next_chunk(&Arc<Pool>, &Interrupt) -> Result<Option<Bytes>>;
        nodes(&Options) -> Result<Nodes>;
        count() -> usize;
        ask(Request, Arc<Recipient>) -> Asking;
        recv_timeout(Duration) -> Result<Received, RecvTimeoutError>;
        write(&[u8]) -> Result<()>;
        commit(bool) -> Result<()>;
    }
}
