//! The write-ahead log: creating its next segment early, and reading how the server last stopped.

use std::ffi::{c_char, c_int};
use std::ptr::{null, null_mut};

use pgrx::pg_sys::{self, XLogReaderState, XLogRecPtr};

use super::error::attempt;

unsafe extern "C-unwind" {
    fn read_local_xlog_page(
        reader: *mut XLogReaderState,
        page: XLogRecPtr,
        length: c_int,
        record: XLogRecPtr,
        buffer: *mut c_char,
    ) -> c_int;
    fn wal_segment_open(
        reader: *mut XLogReaderState,
        segment: pg_sys::XLogSegNo,
        timeline: *mut pg_sys::TimeLineID,
    );
    fn wal_segment_close(reader: *mut XLogReaderState);
}

/// Whether writing `bytes` more would reach into the next segment, and if so that segment's number.
pub fn segment_reached_by(bytes: u64) -> Option<u64> {
    // SAFETY: reads shared memory and a setting that is fixed at start.
    let (position, size) = unsafe {
        (
            pg_sys::GetXLogInsertRecPtr(),
            pg_sys::wal_segment_size as u64,
        )
    };
    (position % size + bytes >= size).then_some(position / size + 1)
}

/// Makes the segment's file if there is none, as the checkpointer does. Left to the commit that first
/// needs it, filling it with zeros holds up all other commits for tens of milliseconds.
pub fn create_segment(number: u64) {
    // SAFETY: recovery is over, and the descriptor that is returned is ours to close.
    unsafe {
        libc::close(pg_sys::XLogFileInit(
            number,
            pg_sys::GetWALInsertionTimeLine(),
        ))
    };
}

/// Whether the server was not shut down cleanly before this start or promotion: that is, whether WAL
/// has been replayed and does not end in a shutdown checkpoint. If that WAL is gone, it was not.
pub fn follows_crash() -> bool {
    let mut routine = pg_sys::XLogReaderRoutine {
        page_read: Some(read_local_xlog_page),
        segment_open: Some(wal_segment_open),
        segment_close: Some(wal_segment_close),
    };
    // SAFETY: recovery is over, so a flushed record starts where replay ended. Reading holds no lock
    // that an error would leave behind, and each record is copied before the next is read.
    unsafe {
        let replay_end = pg_sys::GetXLogReplayRecPtr(null_mut());
        if replay_end == 0 {
            return false;
        }
        let reader =
            pg_sys::XLogReaderAllocate(pg_sys::wal_segment_size, null(), &mut routine, null_mut());
        if reader.is_null() {
            return true;
        }
        let read_record = |position| {
            pg_sys::XLogBeginRead(reader, position);
            let record = attempt(|| Ok(pg_sys::XLogReadRecord(reader, &mut null_mut())));
            record.ok()?.as_ref().copied()
        };
        let last_replayed =
            read_record(skip_page_header(replay_end)).and_then(|first| read_record(first.xl_prev));
        pg_sys::XLogReaderFree(reader);
        !last_replayed.is_some_and(|record| {
            u32::from(record.xl_rmid) == pg_sys::RmgrIds::RM_XLOG_ID
                && u32::from(record.xl_info) & !pg_sys::XLR_INFO_MASK
                    == pg_sys::XLOG_CHECKPOINT_SHUTDOWN
        })
    }
}

/// Returns where a record that follows `position` starts: after the header, at a page boundary.
fn skip_page_header(position: XLogRecPtr) -> XLogRecPtr {
    // SAFETY: the setting is fixed at server start.
    let segment_size = unsafe { pg_sys::wal_segment_size } as u64;
    let header_size = if position.is_multiple_of(segment_size) {
        size_of::<pg_sys::XLogLongPageHeaderData>()
    } else if position.is_multiple_of(u64::from(pg_sys::XLOG_BLCKSZ)) {
        size_of::<pg_sys::XLogPageHeaderData>()
    } else {
        0
    };
    position + header_size.next_multiple_of(pg_sys::MAXIMUM_ALIGNOF as usize) as u64
}
