"""The list of subjects, and all that is believed about one."""

from beliefscope.dashboard.pages.subjects import frame, listing

PAGES = (listing.PAGE, frame.PAGE)
