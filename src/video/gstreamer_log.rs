//! Keeps a harmless complaint of GStreamer's out of the log.

use gstreamer::glib::{self, LogLevels};

/// `shmsrc` fails this assertion each time that its socket is not there yet, which would bury the real message.
const HARMLESS: &str = "gst_poll_remove_fd: assertion 'fd->fd >= 0' failed";

pub(super) fn filter_harmless() {
    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| {
        glib::log_set_handler(Some("GStreamer"), LogLevels::LEVEL_CRITICAL, false, false, |domain, level, message| {
            if message != HARMLESS {
                glib::log_default_handler(domain, level, Some(message));
            }
        });
    });
}
